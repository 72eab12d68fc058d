// Gives each value its type and shape, by running the ops' shape rules in order.
#pragma once

#include "framework/compiler/graph/graph.h"
#include "framework/op/op_registry.h"
#include "framework/plan/plan.h"

namespace scull::core {

// Sets `is_dynamic` on each node and value whose shape cannot be known from the feeds' shapes and constants alone.
void MarkDynamic(Graph& graph);

// Runs the shape rule of every call but the dynamic ones for these feeds. Layouts are taken from the values' samples.
InferredTypes InferTypes(const PlanTemplate& common, std::span<const TensorView> feeds);

// Does both, and keeps the types as the values' samples.
void InferSamples(Graph& graph, std::span<const TensorView> feeds);

// For a program that is being built, in which some sizes are unknown.
// The types of the outputs of block 0's last op, by the op's own shape rule, or none if only its kernel knows them.
// The ops before it are those whose results the rule may need: any other variable is taken as declared.
// Rules work on numbers, so they are run twice with different stand-ins for the unknown sizes, and a size that comes
// out differently is unknown. Throws if the op is malformed, or no stand-ins suit it.
std::map<std::string, VarDesc> DeclareOutputs(Program excerpt, const OpRegistry& registry);

}  // namespace scull::core
