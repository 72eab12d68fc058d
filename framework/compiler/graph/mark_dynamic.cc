#include "framework/compiler/graph/mark_dynamic.h"

namespace scull::core {

void MarkDynamic(Graph& graph) {
  std::vector<bool> is_foreseeable(graph.values.size());  // Whether its data, too, follows from shapes and constants.
  for (Node& node : graph.nodes) {
    node.is_dynamic = node.def->sizes_outputs;
    for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
      for (const ValueId value : node.inputs[slot]) {
        node.is_dynamic |= graph.values[value].is_dynamic;
        node.is_dynamic |= node.def->inputs[slot].Is(kSizes) && !is_foreseeable[value];
      }
    }
    bool foreseeable = !node.is_dynamic;
    node.ForEachRead([&](ValueId value) { foreseeable &= is_foreseeable[value]; });
    node.ForEachOutput([&](ValueId value) {
      graph.values[value].is_dynamic = node.is_dynamic;
      is_foreseeable[value] = foreseeable;
    });
  }
}

}  // namespace scull::core
