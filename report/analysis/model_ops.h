// The ops and plans of an analysis, by model.
#pragma once

#include "report/analysis/analysis.h"

namespace scull::core {

struct ModelOps {
  const ModelTimes* model = nullptr;  // Null for those of no known model, as in another profiler's file.
  std::vector<const OpGroup*> ops;    // The longest first. There is at least one.
  const TimedPlan* plan = nullptr;    // The one that ran longest, if there is any.
  double ns = 0;
};

// In the order of Analysis::models. In a profile that marks no event as an op, the ranges stand in for them.
std::vector<ModelOps> OpsByModel(const Analysis& analysis);

}  // namespace scull::core
