#include "framework/compiler/specialize/fusions.h"

namespace scull::core {
namespace {

int OutputBuffer(const CompiledGraph& compiled, int node) {
  return compiled.dependencies.buffer_of[compiled.graph.nodes[node].outputs[0][0]];
}

bool CanJoin(const CompiledGraph& compiled, int node) {
  int outputs = 0;
  bool are_temporary = true;
  compiled.graph.nodes[node].ForEachOutput([&](ValueId value) {
    ++outputs;
    are_temporary &= compiled.graph.values[value].kind == ValueKind::kTemporary;
  });
  return compiled.steps[node].join != nullptr && !compiled.graph.nodes[node].def->is_update &&
         !compiled.steps[node].is_invariant && outputs == 1 && are_temporary;
}

// The slots of `node` that take the output of the node before, if nothing else does and the elements line up.
std::vector<Chain::Source> Continuation(const CompiledGraph& compiled, std::span<const TensorType> types, int node,
                                        int link) {
  if (node == std::ssize(compiled.steps) || !CanJoin(compiled, node)) return {};
  const Node& reader = compiled.graph.nodes[node];
  const ValueId value = compiled.graph.nodes[node - 1].outputs[0][0];
  const TensorType& out = types[reader.outputs[0][0]];
  const std::vector<int>& users = compiled.dependencies.buffers[OutputBuffer(compiled, node - 1)].users;
  if (users != std::vector{node - 1, node} || types[value].shape != out.shape || types[value].layout != out.layout)
    return {};
  std::vector<Chain::Source> sources;
  for (int slot = 0; slot < std::ssize(reader.inputs); ++slot) {
    if (reader.inputs[slot] == std::vector{value}) sources.push_back({slot, 0, link});
  }
  return sources;
}

}  // namespace

void JoinElementwise(const CompiledGraph& compiled, std::span<const TensorType> types, Fusions& fusions) {
  for (int node = 0; node < std::ssize(compiled.steps); ++node) {
    if (!CanJoin(compiled, node)) continue;
    Fusion fusion{.nodes = {node}, .name = compiled.graph.nodes[node].name};
    std::vector<Chain::Link>& links = fusion.chain.emplace().links;
    links.push_back({.node = node, .buffer = OutputBuffer(compiled, node)});
    while (links.size() < kMostJoined) {
      std::vector<Chain::Source> sources = Continuation(compiled, types, node + 1, static_cast<int>(links.size()) - 1);
      if (sources.empty()) break;
      fusion.nodes.push_back(++node);
      fusion.name += "+" + compiled.graph.nodes[node].name;
      links.push_back({.node = node, .buffer = OutputBuffer(compiled, node), .sources = std::move(sources)});
    }
    if (links.size() > 1) fusions.Add(std::move(fusion), compiled);
  }
}

}  // namespace scull::core
