#include "framework/executor/fusions.h"

namespace scull::core {

void FuseUpdates(const CompiledGraph& compiled, Fusions& fusions) {
  const std::vector<Node>& nodes = compiled.graph.nodes;
  std::vector<int> latest_predecessor(nodes.size(), -1);
  for (const Edge& edge : compiled.dependencies.edges) {
    latest_predecessor[edge.to] = std::max(latest_predecessor[edge.to], edge.from);
  }
  const auto can_join = [&](int node, int first) {
    bool can = nodes[node].def == nodes[first].def && !nodes[node].is_dynamic && latest_predecessor[node] < first;
    nodes[node].ForEachOutput([&](ValueId value) { can &= compiled.graph.values[value].kind == ValueKind::kState; });
    return can;
  };
  for (int first = 0; first < std::ssize(nodes); ++first) {
    if (!nodes[first].def->is_update) continue;
    Fusion fusion{.name = "merged_" + nodes[first].name};  // As Paddle calls its own.
    for (int node = first; node < std::ssize(nodes) && can_join(node, first); ++node) fusion.nodes.push_back(node);
    if (fusion.nodes.size() < 2) continue;
    first = fusion.nodes.back();
    fusions.Add(std::move(fusion), compiled);
  }
}

}  // namespace scull::core
