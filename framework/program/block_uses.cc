#include "framework/program/resolve.h"

#include "framework/op/sub_block.h"

namespace scull::core {

BlockUses FindBlockUses(const Program& program, int block, const OpRegistry& registry) {
  const Block& desc = program.blocks[block];
  const auto is_local = [&](const std::string& name) {
    const auto found = desc.vars.find(name);
    return name == kEmptyName || (found != desc.vars.end() && !found->second.persistable);
  };
  BlockUses uses;
  std::set<std::string> written;
  const auto for_each_name = [](const Arguments& arguments, const auto& visit) {
    for (const auto& [slot, names] : arguments) std::ranges::for_each(names, visit);
  };
  const auto read = [&](const std::string& name) {
    if (!written.contains(name) && !is_local(name)) uses.reads.insert(name);
  };
  for (const OpDesc& op : desc.ops) {
    for_each_name(op.inputs, read);
    for_each_name(op.tensor_attrs, read);
    // Paddle ends a converted Python loop by assigning each variable to itself, changed or not.
    if (op.type == "assign" && op.inputs.size() == 1 && op.outputs.size() == 1 &&
        op.inputs.begin()->second == op.outputs.begin()->second)
      continue;
    const OpDef* def = registry.Find(op.type);
    if (def != nullptr && def->InputSlot(kPriorSlot) >= 0) for_each_name(op.outputs, read);
    for (const auto& [slot, names] : op.outputs) {
      if (def != nullptr && def->OutputSlot(slot) < 0) continue;
      for (const std::string& name : names) {
        written.insert(name);
        if (!is_local(name)) uses.writes.insert(name);
      }
    }
  }
  return uses;
}

}  // namespace scull::core
