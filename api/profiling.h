#pragma once

#include "platform/profiler/recording.h"
#include "scull/profiler.h"

namespace scull::core {

// Throws if the options are bad, or contradict each other.
profiler::RecordingOptions RecordingOptionsFrom(const ProfilerOptions& options);

}  // namespace scull::core
