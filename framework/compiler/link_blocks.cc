#include <unordered_set>

#include "framework/compiler/compile.h"
#include "framework/op/sub_block.h"
#include "framework/program/resolve.h"

namespace scull::core {

void LinkBlocks(PlanTemplate& common, const Program& program, const OpRegistry& registry) {
  if (!common.is_dynamic) return;
  std::vector<bool> is_taken(common.values.size());
  for (const Call& call : common.calls) {
    for (const ValueId value : call.inputs.all()) is_taken[value] = true;
  }
  // A block reads these where they lie, so its packed weights are the model's and fusion sees them as constants.
  std::unordered_set<const Variable*> constants;
  for (const StateUse& state : common.states) {
    if (state.final < 0) constants.insert(state.variable);
  }

  for (size_t index = 0; index < common.calls.size(); ++index) {
    Call& call = common.calls[index];
    if (call.def->role != Role::kRunsBlock) continue;
    call.block = static_cast<int>(common.blocks.size());
    BlockUse& use = common.blocks.emplace_back();
    use.block = static_cast<int>(common.provenance[index].attrs->Int("sub_block", -1));
    std::map<std::string, int> positions;
    const auto position_of = [&](const std::string& name) {
      const auto [entry, is_new] = positions.try_emplace(name, use.shared.size());
      if (is_new) use.shared.push_back({name});
      return entry->second;
    };
    const int prior_slot = call.def->InputSlot(kPriorSlot);
    use.by_slot.assign(call.inputs.size(), -1);
    for (int slot = 0; slot < call.inputs.size(); ++slot) {
      if (slot == prior_slot) continue;
      for (const ValueId value : call.inputs[slot]) {
        const int position = position_of(common.values[value].name);
        use.shared[position].before = value;
        if (use.by_slot[slot] < 0) use.by_slot[slot] = position;
      }
    }

    const BlockUses names = FindBlockUses(program, use.block, registry);
    const std::span<const ValueId> outputs = call.outputs[call.def->OutputSlot(kBlockWritesSlot)];
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Value& output = common.values[outputs[i]];
      const bool is_input = positions.contains(output.name);
      const bool is_wanted = output.kind != ValueKind::kTemporary || is_taken[outputs[i]];
      const int position = position_of(output.name);
      use.shared[position] = {output.name, call.inputs[prior_slot][i], is_wanted ? outputs[i] : -1};
      if (is_wanted || is_input || names.reads.contains(output.name)) use.fetched.push_back(position);
    }
    for (const std::string& name : names.reads) {
      const int position = position_of(name);
      const ValueId before = use.shared[position].before;
      if (before < 0 || !constants.contains(common.values[before].variable)) use.fed.push_back(position);
    }
  }
}

}  // namespace scull::core
