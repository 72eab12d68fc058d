#pragma once

#include <span>
#include <string>

#include "report/json_writer.h"

namespace scull::core {

// The timelines at `paths` in the JSON that Perfetto and chrome://tracing open, each as a process of its own.
void WriteChromeTrace(std::span<const std::string> paths, TextSink sink);

}  // namespace scull::core
