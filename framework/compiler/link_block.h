#pragma once

#include <string>
#include <vector>

#include "framework/executor/plan_cache.h"

namespace scull::core {

// How a control-flow node runs its block: as a graph of its own, which is fed the variables that the block reads and
// whose fetches are those that it writes. It is compiled when it first runs, since only then are the types known.
struct BlockPlan {
  // A variable that the block shares with its surroundings, and its values in the outer graph, or -1.
  struct Shared {
    ValueId before = -1;
    ValueId after = -1;
  };

  BlockPlan(const CompiledGraph& outer, const Node& node, const std::vector<std::vector<int>>& consumers,
            const OpRegistry& op_registry, Scope& outer_scope, const PassSet& pass_set);

  const OpRegistry& registry;
  Scope& scope;
  const PassSet passes;
  Request request;
  std::vector<Shared> shared;
  // Each holds positions in `shared`.
  std::vector<int> fed;
  std::vector<int> fetched;
  std::vector<int> by_slot;  // Of the first variable in each input slot of the node, or -1.
  PlanCache plans{{}};
};

}  // namespace scull::core
