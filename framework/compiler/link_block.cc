#include "framework/compiler/link_block.h"

#include <algorithm>
#include <map>

#include "framework/op/sub_block.h"
#include "framework/program/block_uses.h"

namespace scull::core {
namespace {

// The block reads such a parameter where it lies, so its packed weights are shared and fusion sees it as a constant.
bool IsConstant(const CompiledGraph& outer, ValueId value) {
  const Variable* variable = value < 0 ? nullptr : outer.graph.values[value].variable;
  const auto state = std::ranges::find(outer.states, variable, &StateUse::variable);
  return state != outer.states.end() && state->final < 0;
}

}  // namespace

BlockPlan::BlockPlan(const CompiledGraph& outer, const Node& node, const std::vector<std::vector<int>>& consumers,
                     const OpRegistry& op_registry, Scope& outer_scope, const PassSet& pass_set)
    : registry(op_registry), scope(outer_scope), passes(pass_set) {
  const Graph& graph = outer.graph;
  request = {.program = graph.program, .block = static_cast<int>(node.attrs.Int("sub_block", -1))};
  std::map<std::string, int> positions;
  const auto position_of = [&](const std::string& name) {
    const auto [entry, is_new] = positions.try_emplace(name, shared.size());
    if (is_new) shared.emplace_back();
    return entry->second;
  };
  const int prior_slot = node.def->InputSlot(kPriorSlot);
  for (int slot = 0; slot < std::ssize(node.inputs); ++slot) {
    by_slot.push_back(-1);
    if (slot == prior_slot) continue;
    for (const ValueId value : node.inputs[slot]) {
      const int position = position_of(graph.values[value].name);
      shared[position].before = value;
      if (by_slot.back() < 0) by_slot.back() = position;
    }
  }

  const BlockUses uses = FindBlockUses(*graph.program, request.block, registry);
  const std::vector<ValueId>& outputs = node.outputs[node.def->OutputSlot(kBlockWritesSlot)];
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Value& output = graph.values[outputs[i]];
    const bool is_input = positions.contains(output.name);
    const bool is_wanted = output.kind != ValueKind::kTemporary || !consumers[outputs[i]].empty();
    const int position = position_of(output.name);
    shared[position] = {node.inputs[prior_slot][i], is_wanted ? outputs[i] : -1};
    if (!is_wanted && !is_input && !uses.reads.contains(output.name)) continue;
    request.fetches.push_back(output.name);
    fetched.push_back(position);
  }
  for (const std::string& name : uses.reads) {
    const int position = position_of(name);
    if (IsConstant(outer, shared[position].before)) continue;
    request.feeds.push_back(name);
    fed.push_back(position);
  }
}

}  // namespace scull::core
