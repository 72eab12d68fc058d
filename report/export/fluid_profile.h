#pragma once

#include <span>
#include <string>

#include "report/formats/json_writer.h"

namespace scull::core {

// The profiles at `paths` as one file of Paddle's fluid profiler, with their threads numbered one after another.
void WriteFluidProfile(std::span<const std::string> paths, TextSink sink);

}  // namespace scull::core
