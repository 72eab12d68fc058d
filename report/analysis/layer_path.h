// Where in its network an op is, from whatever the program stores.
#pragma once

#include <string>
#include <vector>

#include "report/analysis/op_times.h"

namespace scull::core {

// From the best source to the last resort.
enum class LayerSource { kScopes, kRanges, kNames, kNone };

struct LayerPath {
  std::vector<std::string> levels;  // From the outermost in: {"backbone", "stage_2", "conv"}.
  LayerSource source = LayerSource::kNone;
};

// By its name scope, or failing that by the name of its largest parameter, or of what it writes. Ops that were fused
// are in the innermost scope that holds them all, or if none does, in the outermost of the op that does most of the
// work.
LayerPath LayerOf(const profiler::PlannedNode& planned);

// The same, but an op in another profiler's file may be placed by the ranges around it, or by a path in its name.
LayerPath LayerOf(const OpTime& op);

}  // namespace scull::core
