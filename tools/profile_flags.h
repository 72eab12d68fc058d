#pragma once

#include "scull/profiler.h"
#include "tools/command.h"

namespace scull::tools {

std::vector<Flag> ProfileFlags();

// Throws a UsageError for a bad flag. The path is --profile, which may be empty.
ProfilerOptions ProfilerOptionsFromFlags();
std::string SortedKeyFromFlags();

}  // namespace scull::tools
