#include "framework/compiler/invariants.h"

#include <algorithm>
#include <set>
#include <unordered_set>

namespace scull::core {
namespace {

std::vector<bool> InvariantLeaves(const CompiledGraph& compiled) {
  const Graph& graph = compiled.graph;
  std::vector<bool> is_invariant(graph.values.size());
  for (const StateUse& state : compiled.states) {
    if (state.final < 0) is_invariant[state.initial] = true;
  }
  if (graph.block == 0) return is_invariant;
  const std::unordered_set<std::string> written(compiled.request.fetches.begin(), compiled.request.fetches.end());
  for (size_t id = 0; id < graph.values.size(); ++id) {
    if (graph.values[id].kind == ValueKind::kFeed) is_invariant[id] = !written.contains(graph.values[id].name);
  }
  return is_invariant;
}

bool HasInvariantWeights(const Node& node, const std::vector<bool>& is_invariant) {
  for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
    if (!node.def->inputs[slot].Is(kWeight)) continue;
    if (!std::ranges::all_of(node.inputs[slot], [&](ValueId value) { return is_invariant[value]; })) return false;
  }
  return !node.is_dynamic;
}

}  // namespace

void FindInvariants(CompiledGraph& compiled) {
  const Graph& graph = compiled.graph;
  std::vector<bool> is_invariant = InvariantLeaves(compiled);
  std::set<const Variable*> sources;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    Step& step = compiled.steps[index];
    // The seed of the gradients has a row of its own in every step's report.
    step.is_invariant = !node.is_dynamic && node.attrs.Int("op_role", 0) != kLossGradientRole;
    step.is_invariant &= !node.def->is_collective;  // The other replicas wait for it in every step.
    node.ForEachRead([&](ValueId value) { step.is_invariant &= is_invariant[value]; });
    node.ForEachOutput([&](ValueId value) { step.is_invariant &= graph.values[value].kind == ValueKind::kTemporary; });
    node.ForEachOutput([&](ValueId value) { is_invariant[value] = step.is_invariant; });
    step.packs_once = step.pack != nullptr && !step.shared_weights && HasInvariantWeights(node, is_invariant);
    if (!step.is_invariant && !step.packs_once) continue;
    compiled.has_invariants = true;
    node.ForEachRead([&](ValueId value) {
      if (is_invariant[value]) sources.insert(graph.values[value].variable);
    });
  }
  sources.erase(nullptr);
  compiled.invariant_sources.assign(sources.begin(), sources.end());

  const auto runs_once = [&](int node) { return compiled.steps[node].is_invariant; };
  for (Buffer& buffer : compiled.dependencies.buffers) {
    buffer.is_kept = buffer.kind == ValueKind::kTemporary && runs_once(buffer.users.front()) &&
                     !std::ranges::all_of(buffer.users, runs_once);
  }
}

}  // namespace scull::core
