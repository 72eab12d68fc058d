#include "report/analysis/model_ops.h"

#include <algorithm>

namespace scull::core {

std::vector<ModelOps> OpsByModel(const Analysis& analysis) {
  std::vector<ModelOps> all(analysis.models.size() + 1);
  const auto of = [&](const ModelTimes* model) -> ModelOps& {
    ModelOps& own = model != nullptr ? all[model - analysis.models.data()] : all.back();
    own.model = model;
    return own;
  };
  const bool has_ops = std::ranges::any_of(analysis.ops, [](const OpGroup& group) { return !group.main().is_range(); });
  for (const OpGroup& group : analysis.ops) {
    if (has_ops && group.main().is_range()) continue;
    ModelOps& own = of(analysis.ModelOf(group.main()));
    own.ops.push_back(&group);
    own.ns += group.ns;
  }
  for (const TimedPlan& timed : analysis.plans) {
    ModelOps& own = of(analysis.ModelOf(*timed.timeline, *timed.plan));
    if (own.plan == nullptr) own.plan = &timed;
  }
  std::erase_if(all, [](const ModelOps& own) { return own.ops.empty(); });
  return all;
}

}  // namespace scull::core
