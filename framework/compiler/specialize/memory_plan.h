#pragma once

#include <span>
#include <vector>

#include "framework/compiler/specialize/remove_copies.h"

namespace scull::core {

// Where the temporary buffers lie: in one arena, but for those in results.
struct MemoryPlan {
  struct InResult {
    int buffer;
    int position;
    int spent_feed = -1;  // The position of a feed that its op could overwrite, were that the result's memory.
  };

  std::vector<size_t> offsets;  // By buffer.
  std::vector<int> hosts;       // By buffer, the one that it lies within, or itself; -1 if it lies in a result.
  std::vector<InResult> in_results;
  size_t arena_bytes = 0;
  size_t host_bytes = 0;  // The rest of the arena, if there is any, is on the device.
  std::vector<Edge> reuse_edges;
};

// Rehearses the run in program order: a buffer's space is free after its last user, and an op overwrites an input that
// nothing else needs. With `node_ns`, the plan is for a parallel run: each reuse gets the edges that make it safe, and
// is made only where the old users should have finished anyway, so that it does not string branches together.
MemoryPlan PlanMemory(const CompiledGraph& compiled, std::span<const TensorType> types, const Fusions& fusions,
                      std::span<const Lodging> lodgings, std::span<const double> node_ns, std::span<const Edge> edges);

}  // namespace scull::core
