#pragma once

#include "platform/profiler/names.h"

namespace scull::core::profiler {

// The same for a range whose name may be made anew for each request. Each recording has 64 MiB of its own for these,
// and the id is good until the recording after the next one begins.
NameId InternForRecording(std::string_view text);
// Call as a recording begins.
void RenewRecordingNames();

}  // namespace scull::core::profiler
