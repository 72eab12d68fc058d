#pragma once

#include "framework/compiler/compile.h"

namespace scull::core {

// Finds the nodes whose results follow from shapes, constants and parameters that the program never writes, or, in a
// sub-block, from variables that the block never writes. A workspace runs those once, and keeps what the others read.
void FindInvariants(CompiledGraph& compiled);

}  // namespace scull::core
