#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "framework/op/op_context.h"

namespace scull::core {

struct InferredTypes {
  std::vector<TensorType> types;  // By value.
  std::vector<NodePlan> plans;    // By node.
  // The small tensors that shapes were computed from, evaluated on the host.
  std::unordered_map<ValueId, Memory> sizes;
};

// Runs the shape rule of every node but the dynamic ones for these feeds. Layouts are taken from the values' samples.
InferredTypes InferTypes(const Graph& graph, std::span<const TensorView> feeds);

// Marks what is dynamic, and then does the same, keeping the result as the values' samples.
void InferSamples(Graph& graph, std::span<const TensorView> feeds);

}  // namespace scull::core
