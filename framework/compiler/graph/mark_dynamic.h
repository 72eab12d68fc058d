#pragma once

#include "framework/compiler/graph/graph.h"

namespace scull::core {

// Sets `is_dynamic` on each node and value whose shape cannot be known from the feeds' shapes and constants alone.
void MarkDynamic(Graph& graph);

}  // namespace scull::core
