#include "framework/program/io/flat_weights.h"

#include <algorithm>
#include <set>

#include "framework/program/io/parameters.h"

namespace scull::core {
namespace {

std::string JoinedBytes(const std::vector<std::string>& names, Scope& scope) {
  std::string bytes;
  for (const std::string& name : names) {
    if (!scope.Has(name)) return "";
    scope.Read(
        name, [&](const TensorView& value) { bytes.append(static_cast<const char*>(value.data), value.type.bytes()); });
  }
  return bytes;
}

}  // namespace

FlatWeights FindFlatWeights(const Program& program, Scope& scope) {
  std::vector<std::string> unused = StoredVariableNames(program);
  std::set<std::vector<std::string>> weight_lists;
  for (const Block& block : program.blocks) {
    for (const OpDesc& op : block.ops) {
      for (const auto& [slot, names] : op.inputs) {
        for (const std::string& name : names) std::erase(unused, name);
        if (op.type == "rnn" && slot == "WeightList") weight_lists.insert(names);
      }
    }
  }
  FlatWeights found;
  for (const std::vector<std::string>& weights : weight_lists) {
    const std::string joined = JoinedBytes(weights, scope);
    const auto flat = std::ranges::find(unused, joined, [&](const auto& name) { return JoinedBytes({name}, scope); });
    if (joined.empty() || flat == unused.end()) continue;
    found[*flat] = weights;
    unused.erase(flat);
  }
  return found;
}

void RefreshFlatWeights(const FlatWeights& flat_weights, Scope& scope) {
  for (const auto& [name, weights] : flat_weights) {
    const TensorType type = scope.Get(name).type();
    const std::string joined = JoinedBytes(weights, scope);
    if (joined.size() == type.bytes()) scope.Set(name, {type, joined.data()});
  }
}

}  // namespace scull::core
