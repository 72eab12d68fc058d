#pragma once

#include "framework/compiler/graph/infer_types.h"
#include "framework/compiler/specialize/fusions.h"

namespace scull::core {

// Chains ops with a TileRule across the values that would not stay in the cache. That covers element-wise runs,
// expand-depthwise-project blocks, a squeeze-excite gate with its projection, layer norm and attention.
void FuseChains(const CompiledGraph& compiled, const InferredTypes& inferred, int threads, Fusions& fusions);

}  // namespace scull::core
