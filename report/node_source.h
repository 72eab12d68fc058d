#pragma once

#include <string>

#include "platform/profiler/timeline.h"

namespace scull::core {

// The variable that a planned step writes first, or "".
std::string OutputOf(const profiler::PlannedNode& planned);

// "block 0, ops 3, 4, writes relu_0.tmp_0", with the name scope and source line if the program had them.
std::string SourceOf(const profiler::PlannedNode& planned);

}  // namespace scull::core
