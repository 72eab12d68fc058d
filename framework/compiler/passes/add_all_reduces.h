#pragma once

#include <span>

#include "framework/compiler/graph/graph.h"
#include "framework/op/op_registry.h"
#include "platform/collective/replica.h"

namespace scull::core {

// Makes a graph as written that of one replica: weighs its loss, and sums its gradients with the others', and so too
// the statistics of each sync_batch_norm.
//
// A bucket's sum begins as soon as it is full, and is waited for only before the first node that needs a gradient. The
// collective nodes hand a token on, so that every replica runs them in the same order under any schedule.
void AddAllReduces(Graph& graph, std::span<const ValueId> gradients, const OpRegistry& registry, Replica& replica);

}  // namespace scull::core
