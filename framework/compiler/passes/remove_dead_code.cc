#include <algorithm>

#include "framework/compiler/passes/passes.h"
#include "framework/op/sub_block.h"

namespace scull::core {

void RemoveDeadCode(Graph& graph) {
  std::vector<bool> is_read(graph.values.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    bool live = node->outputs.size() == 0 || node->attrs().Has(kAssertsAttribute);
    for (int slot = 0; slot < node->outputs.size(); ++slot) {
      const auto is_needed = [&](ValueId value) {
        return is_read[value] ||
               (graph.values[value].kind != ValueKind::kTemporary && !node->def->outputs[slot].Is(kByproduct));
      };
      if (std::ranges::any_of(node->outputs[slot], is_needed)) {
        live = true;
      } else if (node->def->outputs[slot].Is(kOptional)) {
        node->outputs.Clear(slot);
      }
    }
    if (!live) node->def = nullptr;
    for (const ValueId value : node->inputs.all()) is_read[value] = is_read[value] || live;
  }
  std::erase_if(graph.nodes, [](const Node& node) { return node.def == nullptr; });
}

}  // namespace scull::core
