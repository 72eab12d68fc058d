#include <algorithm>

#include "framework/compiler/passes/passes.h"

namespace scull::core {
namespace {

bool OverwritesItsInput(const Graph& graph, const Node& node, int output_slot, ValueId output) {
  const Variable* variable = graph.values[output].variable;
  if (variable == nullptr) return false;
  for (int slot = 0; slot < node.inputs.size(); ++slot) {
    const bool allowed = std::ranges::any_of(node.def->in_place, [&](const InPlace& pair) {
      return pair.input == slot && pair.output == output_slot && !pair.broadcasts;
    });
    if (allowed || node.def->inputs[slot].Is(kShapeOnly)) continue;
    for (const ValueId input : node.inputs[slot]) {
      if (graph.values[input].variable == variable) return true;
    }
  }
  return false;
}

}  // namespace

void ProtectState(Graph& graph, const OpRegistry& registry) {
  for (Node& node : graph.TakeNodes()) {
    std::vector<Node> write_backs;
    for (int slot = 0; slot < node.outputs.size(); ++slot) {
      for (ValueId& output : node.outputs[slot]) {
        if (!OverwritesItsInput(graph, node, slot, output)) continue;
        const ValueId state = std::exchange(output, graph.AddTemporaryLike(output));
        write_backs.push_back(UnaryNode(registry.Get("assign"), output, state));
      }
    }
    graph.nodes.push_back(std::move(node));
    for (Node& write_back : write_backs) graph.nodes.push_back(std::move(write_back));
  }
}

}  // namespace scull::core
