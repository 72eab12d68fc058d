#include <unordered_set>

#include "framework/compiler/passes/passes.h"

namespace scull::core {

void DeferUpdates(Graph& graph) {
  std::vector<bool> is_late(graph.values.size());
  std::unordered_set<const Variable*> used_late;
  std::vector<Node> late;
  for (Node& node : std::exchange(graph.nodes, {})) {
    bool waits = node.def->is_update || (node.def->type == "fetch" && !late.empty());
    node.ForEachInput([&](ValueId value) { waits |= is_late[value]; });
    node.ForEachOutput([&](ValueId value) { waits |= used_late.contains(graph.values[value].variable); });
    if (waits) {
      const auto use = [&](ValueId value) {
        if (const Variable* variable = graph.values[value].variable) used_late.insert(variable);
      };
      node.ForEachInput(use);
      node.ForEachOutput(use);
      node.ForEachOutput([&](ValueId value) { is_late[value] = true; });
    }
    (waits ? late : graph.nodes).push_back(std::move(node));
  }
  graph.nodes.insert(graph.nodes.end(), std::make_move_iterator(late.begin()), std::make_move_iterator(late.end()));
}

}  // namespace scull::core
