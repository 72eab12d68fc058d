// Makes the graph of a block as it is written, and finds the backward pass in it.
#pragma once

#include "framework/compiler/graph/graph.h"
#include "framework/core/scope.h"
#include "framework/op/op_registry.h"

namespace scull::core {

// The block op for op, with a node for each fetch. Only feeds and the state's first versions have their types yet.
// The caller holds the scope's lock, exclusively the first time for block 0, which adds its variables.
Graph BuildGraph(const Request& request, std::span<const TensorView> feeds, const OpRegistry& registry, Scope& scope);

// Throws if a node takes a value that is neither fed, written nor in the scope.
void RequireInputsPresent(const Graph& graph);

void RequireValidFeed(const Program& program, const std::string& name, const TensorType& type);

// Whether the node sets the gradient of the loss.
bool IsLossSeed(const Graph& graph, const Node& node);

// The gradients of the parameters as the backward pass leaves them, before any clipping or decay. For a graph as
// written, with a node for each op.
std::vector<ValueId> FindGradients(const Graph& graph);

}  // namespace scull::core
