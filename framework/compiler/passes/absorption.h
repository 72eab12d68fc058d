// What the passes share that let a node absorb the ops that follow it.
#pragma once

#include <unordered_map>

#include "framework/compiler/graph/graph.h"

namespace scull::core {

// -1 for an empty slot.
ValueId InputOf(const Node& node, std::string_view slot);
// The operand of `follower` that does not come from `leader`, or -1 if it is not of this type.
ValueId OtherOperand(const Node& leader, const Node& follower, std::string_view type);

// A leader absorbs its followers in the order in which its kernel applies them. It takes the place of the last, where
// all that they read is sure to be ready.
class Absorption {
 public:
  // Changes the leader to do the follower's work too, or returns false.
  using Rule = FunctionRef<bool(Node& leader, const Node& follower)>;

  explicit Absorption(Graph& graph);

  // Calls `absorb_followers` with each node that has this slot, and then drops the absorbed nodes.
  void ForEachLeader(std::string_view slot, FunctionRef<void(const Node&)> absorb_followers);

  // These act on the current leader, if its output has one reader and need not exist.
  void Try(Rule rule);
  void TryResidual();
  void TryActivation();

  const Value& Of(ValueId value) const { return graph_.values[value]; }
  bool IsParameter(ValueId value) const {
    return value >= 0 && Of(value).kind == ValueKind::kState && !Of(value).is_dynamic;
  }
  // For a rule that is about to take `value`: the parameter that it is, or is a fixed view of. Else -1.
  ValueId TakeParameter(Node& leader, ValueId value);

 private:
  int OnlyFollower() const;
  bool IsOverwrittenBetween(ValueId value, int after, int before) const;
  void MergeInto(int follower);

  Graph& graph_;
  const std::vector<int> producers_;
  std::vector<std::vector<int>> consumers_;
  std::vector<int> reads_;                                         // By value, of its data.
  std::unordered_map<const Variable*, std::vector<int>> writers_;  // In order.
  std::vector<ValueId> successor_;  // Of a value that is gone, the one that now gives its shape.
  std::vector<bool> gone_;
  int leader_ = -1;
};

}  // namespace scull::core
