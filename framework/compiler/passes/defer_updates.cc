#include <unordered_set>

#include "framework/compiler/passes/passes.h"

namespace scull::core {

void DeferUpdates(Graph& graph) {
  std::vector<bool> is_late(graph.values.size());
  std::unordered_set<const Variable*> used_late;
  std::vector<Node> late;
  for (Node& node : graph.TakeNodes()) {
    bool waits = node.def->role == Role::kUpdate || (node.def->role == Role::kFetch && !late.empty());
    for (const ValueId value : node.inputs.all()) waits |= is_late[value];
    for (const ValueId value : node.outputs.all()) waits |= used_late.contains(graph.values[value].variable);
    if (waits) {
      const auto use = [&](ValueId value) {
        if (const Variable* variable = graph.values[value].variable) used_late.insert(variable);
      };
      std::ranges::for_each(node.inputs.all(), use);
      std::ranges::for_each(node.outputs.all(), use);
      for (const ValueId value : node.outputs.all()) is_late[value] = true;
    }
    (waits ? late : graph.nodes).push_back(std::move(node));
  }
  graph.nodes.insert(graph.nodes.end(), std::make_move_iterator(late.begin()), std::make_move_iterator(late.end()));
}

}  // namespace scull::core
