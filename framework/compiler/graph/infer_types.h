// Gives each value its type and shape, by running the ops' shape rules in order.
#pragma once

#include "framework/compiler/graph/graph.h"
#include "framework/plan/plan.h"

namespace scull::core {

// Sets `is_dynamic` on each node and value whose shape cannot be known from the feeds' shapes and constants alone.
void MarkDynamic(Graph& graph);

// Runs the shape rule of every call but the dynamic ones for these feeds. Layouts are taken from the values' samples.
InferredTypes InferTypes(const PlanTemplate& common, std::span<const TensorView> feeds);

// Does both, and keeps the types as the values' samples.
void InferSamples(Graph& graph, std::span<const TensorView> feeds);

}  // namespace scull::core
