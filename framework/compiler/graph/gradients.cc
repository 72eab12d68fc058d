#include "framework/compiler/graph/build_graph.h"

#include <algorithm>
#include <set>

namespace scull::core {
namespace {

// Paddle marks the op that finishes a gradient with pairs of the parameter's name and the gradient's.
std::vector<ValueId> MarkedGradients(const Graph& graph) {
  std::vector<ValueId> gradients;
  for (const Node& node : graph.nodes) {
    const auto* pairs = std::get_if<std::vector<std::string>>(node.attrs().Find("op_role_var"));
    if (pairs == nullptr || (node.attrs().Int("op_role", 0) & kBackwardRole) == 0) continue;
    for (const ValueId value : node.outputs.all()) {
      if (std::ranges::count(*pairs, graph.values[value].name) > 0) gradients.push_back(value);
    }
  }
  return gradients;
}

// Paddle 3 marks nothing. The backward pass ends with its last gradient op and the sums that follow, and the gradients
// are what it hands on towards an update.
std::vector<ValueId> UnmarkedGradients(const Graph& graph) {
  const std::vector<Node>& nodes = graph.nodes;
  size_t end = nodes.size();
  while (end > 0 && !nodes[end - 1].def->type.ends_with("_grad")) --end;
  while (end > 0 && end < nodes.size() && nodes[end].def->type == "sum") ++end;

  std::vector<bool> feeds_update(graph.values.size());
  for (size_t index = nodes.size(); index-- > end;) {
    bool is_wanted = nodes[index].def->role == Role::kUpdate;
    for (const ValueId value : nodes[index].outputs.all()) is_wanted |= feeds_update[value];
    if (is_wanted) nodes[index].ForEachRead([&](ValueId value) { feeds_update[value] = true; });
  }
  std::vector<ValueId> gradients;
  std::vector<bool> follows_seed(graph.values.size());
  for (const Node& node : std::span(nodes).first(end)) {
    bool follows = IsLossSeed(graph, node);
    node.ForEachRead([&](ValueId value) { follows |= follows_seed[value]; });
    for (const ValueId value : node.outputs.all()) {
      follows_seed[value] = follows;
      if (follows && feeds_update[value]) gradients.push_back(value);
    }
  }
  return gradients;
}

}  // namespace

bool IsLossSeed(const Graph& graph, const Node& node) {
  if (node.attrs().Int("op_role", 0) != kLossGradientRole || !node.def->type.starts_with("fill_")) return false;
  return node.outputs[0].size() == 1 && graph.values[node.outputs[0][0]].sample.shape.numel() == 1;
}

std::vector<ValueId> FindGradients(const Graph& graph) {
  std::vector<ValueId> gradients = MarkedGradients(graph);
  return gradients.empty() ? UnmarkedGradients(graph) : gradients;
}

}  // namespace scull::core
