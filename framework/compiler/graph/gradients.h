#pragma once

#include <vector>

#include "framework/compiler/graph/graph.h"

namespace scull::core {

// Whether the node sets the gradient of the loss.
bool IsLossSeed(const Graph& graph, const Node& node);

// The gradients of the parameters as the backward pass leaves them, before any clipping or decay. For a graph as
// written, with a node for each op.
std::vector<ValueId> FindGradients(const Graph& graph);

}  // namespace scull::core
