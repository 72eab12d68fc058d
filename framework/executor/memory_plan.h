#pragma once

#include <span>
#include <vector>

#include "framework/executor/compiled_graph.h"

namespace scull::core {

// Where the temporary buffers lie in one arena.
struct MemoryPlan {
  std::vector<size_t> offsets;  // By buffer.
  size_t arena_bytes = 0;
  std::vector<Edge> reuse_edges;
};

// Rehearses the run in program order: a buffer's space is free after its last user, and an op overwrites an input that
// nothing else needs. With `node_ns`, the plan is for a parallel run: each reuse gets the edges that make it safe, and
// is made only where the old users should have finished anyway, so that it does not string branches together.
MemoryPlan PlanMemory(const CompiledGraph& compiled, std::span<const TensorType> types,
                      std::span<const double> node_ns = {});

}  // namespace scull::core
