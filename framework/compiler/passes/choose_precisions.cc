#include <unordered_set>

#include "framework/compiler/passes/passes.h"
#include "framework/op/op_context.h"

namespace scull::core {
namespace {

// Rounding weights pays only if it is done once.
bool HasConstantWeights(const Graph& graph, const Node& node, const std::unordered_set<const Variable*>& written) {
  for (int slot = 0; slot < node.inputs.size(); ++slot) {
    if (!node.def->inputs[slot].Is(kWeight)) continue;
    for (const ValueId id : node.inputs[slot]) {
      const Value& value = graph.values[id];
      if (value.kind != ValueKind::kState || value.is_dynamic || written.contains(value.variable)) return false;
    }
  }
  return !node.constants.HasTensorAttributes();
}

}  // namespace

void ChoosePrecisions(Graph& graph, Precision precision, const std::shared_ptr<const LayerChoices>& tuned) {
  std::unordered_set<const Variable*> written;
  for (const Node& node : graph.nodes) {
    for (const ValueId value : node.outputs.all()) written.insert(graph.values[value].variable);
  }
  const std::vector<TensorType> samples = graph.Samples();
  const auto everywhere = std::make_shared<const LayerChoice>(LayerChoice{precision});
  for (Node& node : graph.nodes) {
    const LayerRule* rule = node.def->layer;
    if (rule == nullptr || node.constants.quantization || !HasConstantWeights(graph, node, written)) continue;
    const Value& weights = graph.values[node.inputs[rule->weights][0]];
    if (weights.sample.dtype != DataType::kFloat32) continue;
    const auto speedup = [&](Precision in) { return rule->speedup({node.call(), samples.data(), ShapePlan()}, in); };
    if (!tuned) {
      if (speedup(precision) >= kLeastSpeedup) node.constants.choice = everywhere;
    } else if (const auto found = tuned->find(weights.name); found != tuned->end()) {
      const LayerChoice& choice = found->second;
      if (choice.precision == Precision::kFloat32 || speedup(choice.precision) > 0)
        node.constants.choice = {tuned, &choice};
    }
  }
}

}  // namespace scull::core
