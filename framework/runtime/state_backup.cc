#include "framework/runtime/state_backup.h"

#include <algorithm>
#include <cstring>
#include <unordered_set>

namespace scull::core {
namespace {

int FirstUpdate(const Graph& graph) {
  const auto is_update = [](const Node& node) { return node.def->is_update; };
  return static_cast<int>(std::ranges::find_if(graph.nodes, is_update) - graph.nodes.begin());
}

// Arithmetic on floats of known shapes cannot fail. Indices, labels and sizes can be wrong.
bool MayRefuseItsData(const Graph& graph, const Node& node) {
  if (node.def->is_update || node.def->is_transfer) return false;
  bool may = node.is_dynamic;
  node.ForEachRead([&](ValueId value) { may |= !IsFloat(graph.values[value].sample.dtype); });
  return may;
}

}  // namespace

void ChooseStateToBackUp(CompiledGraph& compiled) {
  const Graph& graph = compiled.graph;
  const int first_update = FirstUpdate(graph);
  if (first_update == std::ssize(graph.nodes) && compiled.gradients.empty()) return;
  std::unordered_set<const Variable*> at_risk;
  bool may_fail_later = false;
  for (auto index = static_cast<int>(graph.nodes.size()) - 1; index >= 0; --index) {
    const Node& node = graph.nodes[index];
    may_fail_later |= index < first_update || MayRefuseItsData(graph, node);
    // A device goes on after bad data until the host next waits, and only its updates hold back.
    if (!may_fail_later && (node.def->is_update || !node.on_device())) continue;
    node.ForEachOutput([&](ValueId value) { at_risk.insert(graph.values[value].variable); });
  }
  for (StateUse& state : compiled.states) {
    state.is_backed_up = state.initial >= 0 && state.final >= 0 && at_risk.contains(state.variable);
    compiled.backs_up_state |= state.is_backed_up;
  }
}

void HoldUpdatesBack(const Graph& graph, const Fusions& fusions, std::vector<Edge>& edges) {
  const int first_update = FirstUpdate(graph);
  if (first_update == std::ssize(graph.nodes)) return;
  const int gate = fusions.RunsAt(first_update);
  std::vector<bool> leads_to_gate(graph.nodes.size());
  for (const Edge& edge : edges) {
    if (edge.to < first_update || edge.to == gate) leads_to_gate[edge.from] = true;
  }
  for (int node = 0; node < std::ssize(graph.nodes); ++node) {
    if (fusions.RunsAt(node) != node) continue;
    if (node < first_update && !leads_to_gate[node]) edges.push_back({node, gate, Edge::Kind::kWriteAfterRead});
    if (node > gate && graph.nodes[node].def->is_update) edges.push_back({gate, node, Edge::Kind::kWriteAfterWrite});
  }
  SortAndMerge(edges);
}

void StateBackup::Copy(const CompiledGraph& compiled, Device* device, bool restores) {
  on_host_.resize(compiled.states.size());
  on_device_.resize(compiled.states.size());
  copies_.clear();
  for (size_t index = 0; index < compiled.states.size(); ++index) {
    const StateUse& state = compiled.states[index];
    const size_t bytes = state.is_backed_up ? state.variable->type().bytes() : 0;
    if (bytes == 0) continue;
    Memory& backup = (state.on_device ? on_device_ : on_host_)[index];
    backup.Reserve(bytes, state.on_device ? device->allocator() : HostAllocator());
    void* to = backup.data();
    void* from = state.variable->DataOn(state.on_device ? device : nullptr);
    if (restores) std::swap(to, from);
    if (state.on_device) {
      copies_.push_back({to, from, bytes});
    } else {
      std::memcpy(to, from, bytes);
    }
  }
  if (!copies_.empty()) device->CopyAll(copies_);
}

void StateBackup::Restore(const CompiledGraph& compiled, Device* device) noexcept {
  try {
    Copy(compiled, device, /*restores=*/true);
  } catch (const std::exception&) {
    // The device is lost, with all its state. The caller has the error that says so.
  }
}

}  // namespace scull::core
