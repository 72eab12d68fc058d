#include <algorithm>

#include "framework/compiler/passes/passes.h"

namespace scull::core {

void RemoveDeadCode(Graph& graph) {
  std::vector<bool> is_read(graph.values.size());
  const auto is_needed = [&](ValueId value) {
    return is_read[value] || graph.values[value].kind != ValueKind::kTemporary;
  };
  std::vector<Node> kept;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    bool live = node->outputs.empty() || node->attrs.Has("scull.asserts");  // An assertion, or a block with one.
    for (size_t slot = 0; slot < node->outputs.size(); ++slot) {
      if (std::ranges::any_of(node->outputs[slot], is_needed)) {
        live = true;
      } else if (node->def->outputs[slot].Is(kOptional)) {
        node->outputs[slot].clear();
      }
    }
    if (!live) continue;
    node->ForEachInput([&](ValueId value) { is_read[value] = true; });
    kept.push_back(std::move(*node));
  }
  std::ranges::reverse(kept);
  graph.nodes = std::move(kept);
}

}  // namespace scull::core
