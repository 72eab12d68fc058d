#include <unordered_map>

#include "framework/compiler/passes/passes.h"

namespace scull::core {

void Densify(Graph& graph, const OpRegistry& registry) {
  std::unordered_map<ValueId, ValueId> dense_copies;
  for (Node& node : graph.TakeNodes()) {
    for (int slot = 0; slot < node.inputs.size(); ++slot) {
      if (node.def->inputs[slot].Is(kSparse) || node.def->inputs[slot].Is(kShapeOnly)) continue;
      for (ValueId& value : node.inputs[slot]) {
        const TensorType type = graph.values[value].sample;
        if (type.form != Form::kSparseRows) continue;
        const auto [entry, is_new] = dense_copies.try_emplace(value);
        if (is_new) {
          entry->second = graph.AddValue({.name = graph.values[value].name, .sample = {type.dtype, type.shape}});
          graph.nodes.push_back(UnaryNode(registry.Get("transfer_layout"), value, entry->second));
        }
        value = entry->second;
      }
    }
    graph.nodes.push_back(std::move(node));
  }
}

}  // namespace scull::core
