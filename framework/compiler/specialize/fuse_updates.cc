#include "framework/compiler/specialize/fusions.h"

namespace scull::core {

void FuseUpdates(const CompiledGraph& compiled, std::span<const double> node_ns, Fusions& fusions) {
  const std::vector<Node>& nodes = compiled.graph.nodes;
  std::vector<int> latest_predecessor(nodes.size(), -1);
  for (const Edge& edge : compiled.dependencies.edges) {
    latest_predecessor[edge.to] = std::max(latest_predecessor[edge.to], edge.from);
  }
  const auto can_join = [&](int node, int first) {
    bool can = nodes[node].def == nodes[first].def && nodes[node].side == nodes[first].side &&
               !nodes[node].is_dynamic && latest_predecessor[node] < first;
    nodes[node].ForEachOutput([&](ValueId value) { can &= compiled.graph.values[value].kind == ValueKind::kState; });
    return can;
  };
  for (int first = 0; first < std::ssize(nodes); ++first) {
    if (!nodes[first].def->is_update) continue;
    Fusion fusion{.name = "merged_" + nodes[first].name};  // As Paddle calls its own.
    double short_ns = 0;
    for (int node = first; node < std::ssize(nodes) && can_join(node, first); ++node) {
      fusion.nodes.push_back(node);
      short_ns += IsShort(node_ns[node]) ? node_ns[node] : 0;
    }
    if (!fusion.nodes.empty()) first = fusion.nodes.back();
    const bool pays =
        nodes[first].on_device() ? fusion.nodes.size() > 1 : nodes[first].side == Side::kHost && !IsShort(short_ns);
    if (pays) fusions.Add(std::move(fusion), compiled);
  }
}

}  // namespace scull::core
