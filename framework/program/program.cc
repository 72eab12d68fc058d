#include "framework/program/program.h"

#include <algorithm>
#include <unordered_set>

namespace scull::core {
namespace {

// Feed ops are stored in descending order, so position says nothing.
std::vector<std::string> ByColumn(const Block& block, std::string_view type, Arguments OpDesc::*side,
                                  std::string_view slot) {
  std::multimap<int64_t, std::string> by_column;
  for (const OpDesc& op : block.ops) {
    if (op.type != type) continue;
    const auto found = (op.*side).find(slot);
    if (found != (op.*side).end()) by_column.emplace(op.attrs.Int("col", 0), found->second.front());
  }
  std::vector<std::string> names;
  for (const auto& [column, name] : by_column) {
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
  }
  return names;
}

std::vector<std::string> MainOutput(const OpDesc& op) {
  for (const char* slot : {"Loss", "Out", "Output", "Y"}) {
    if (const auto found = op.outputs.find(slot); found != op.outputs.end()) return found->second;
  }
  return {};
}

}  // namespace

Release Program::StampedRelease() const {
  if (is_pir) return Release::k3_3;
  return version / 1'000'000 == 1 ? Release::k1_8 : Release::k2_6;
}

const VarDesc* Program::FindVar(std::string_view name, int block) const {
  for (; block >= 0; block = blocks[block].parent) {
    if (const auto found = blocks[block].vars.find(name); found != blocks[block].vars.end()) return &found->second;
  }
  return nullptr;
}

std::vector<std::string> Program::InputNames() const {
  std::vector<std::string> names = ByColumn(blocks.front(), "feed", &OpDesc::outputs, "Out");
  std::unordered_set<std::string> provided(names.begin(), names.end());
  for (const OpDesc& op : blocks.front().ops) {
    for (const Arguments* read : {&op.inputs, &op.tensor_attrs}) {
      for (const auto& [slot, arguments] : *read) {
        for (const std::string& name : arguments) {
          const VarDesc* var = FindVar(name);
          if (var != nullptr && !var->persistable && !var->is_array && provided.insert(name).second)
            names.push_back(name);
        }
      }
    }
    for (const auto& [slot, arguments] : op.outputs) provided.insert(arguments.begin(), arguments.end());
  }
  return names;
}

std::vector<std::string> Program::DefaultFetches() const {
  const std::vector<OpDesc>& ops = blocks.front().ops;
  std::vector<std::string> names = ByColumn(blocks.front(), "fetch", &OpDesc::inputs, "X");
  if (!names.empty() || ops.empty()) return names;
  for (const OpDesc& op : ops) {
    if (op.attrs.Int("op_role", 0) == kLossRole) return MainOutput(op);
  }
  names = MainOutput(ops.back());
  std::erase_if(names,
                [this](const std::string& name) { return FindVar(name) == nullptr || FindVar(name)->persistable; });
  return names;
}

}  // namespace scull::core
