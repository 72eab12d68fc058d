#include "framework/compiler/passes/absorption.h"

#include <algorithm>

#include "framework/op/activation_attribute.h"

namespace scull::core {

ValueId InputOf(const Node& node, std::string_view slot) {
  const std::vector<ValueId>& values = node.inputs[node.def->InputSlot(slot)];
  return values.empty() ? -1 : values[0];
}

ValueId OtherOperand(const Node& leader, const Node& follower, std::string_view type) {
  if (follower.def->type != type) return -1;
  const ValueId x = InputOf(follower, "X");
  return x == leader.outputs[0][0] ? InputOf(follower, "Y") : x;
}

Absorption::Absorption(Graph& graph)
    : graph_(graph),
      producers_(graph.Producers()),
      consumers_(graph.Consumers()),
      reads_(graph.values.size()),
      successor_(graph.values.size(), -1),
      gone_(graph.nodes.size()) {
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    graph.nodes[index].ForEachRead([&](ValueId value) { ++reads_[value]; });
    graph.nodes[index].ForEachOutput([&](ValueId value) {
      if (Of(value).variable != nullptr) writers_[Of(value).variable].push_back(index);
    });
  }
}

void Absorption::ForEachLeader(std::string_view slot, FunctionRef<void(const Node&)> absorb_followers) {
  std::vector<int> leaders;
  for (int index = 0; index < std::ssize(graph_.nodes); ++index) {
    if (graph_.nodes[index].def->InputSlot(slot) >= 0) leaders.push_back(index);
  }
  for (const int leader : leaders) absorb_followers(graph_.nodes[leader_ = leader]);
  std::vector<Node> kept;
  for (size_t index = 0; index < graph_.nodes.size(); ++index) {
    if (gone_[index]) continue;
    for (std::vector<ValueId>& values : kept.emplace_back(std::move(graph_.nodes[index])).inputs) {
      for (ValueId& value : values) {
        while (successor_[value] >= 0) value = successor_[value];
      }
    }
  }
  graph_.nodes = std::move(kept);
}

bool Absorption::IsOverwrittenBetween(ValueId value, int after, int before) const {
  const auto writers = writers_.find(Of(value).variable);
  if (writers == writers_.end()) return false;
  const auto next = std::ranges::upper_bound(writers->second, after);
  return next != writers->second.end() && *next <= before;
}

int Absorption::OnlyFollower() const {
  const Node& leader = graph_.nodes[leader_];
  const ValueId output = leader.outputs[0][0];
  if (Of(output).kind != ValueKind::kTemporary || reads_[output] != 1) return -1;
  // Gradient ops take the shape of it, later on.
  const int index = *std::ranges::min_element(consumers_[output]);
  const Node& follower = graph_.nodes[index];
  bool can_vanish = false;
  follower.ForEachRead([&](ValueId value) { can_vanish |= value == output; });
  can_vanish &= follower.is_dynamic == leader.is_dynamic && follower.tensor_attrs.empty();
  for (size_t slot = 1; slot < follower.outputs.size(); ++slot) {
    for (const ValueId side : follower.outputs[slot]) {
      can_vanish &= Of(side).kind == ValueKind::kTemporary && consumers_[side].empty();
    }
  }
  follower.ForEachOutput([&](ValueId value) { can_vanish &= Of(value).kind == ValueKind::kTemporary; });
  leader.ForEachInput([&](ValueId value) { can_vanish &= !IsOverwrittenBetween(value, leader_, index); });
  return can_vanish ? index : -1;
}

void Absorption::Try(Rule rule) {
  const int follower = OnlyFollower();
  if (follower >= 0 && rule(graph_.nodes[leader_], graph_.nodes[follower])) MergeInto(follower);
}

// The leader's shape rule checks that the two stay alike for other feeds.
void Absorption::TryResidual() {
  Try([&](Node& leader, const Node& add) {
    const ValueId residual = OtherOperand(leader, add, "elementwise_add");
    const int slot = leader.def->InputSlot("FusedResidual");
    if (residual < 0 || slot < 0 || leader.is_dynamic || Of(residual).sample != Of(leader.outputs[0][0]).sample)
      return false;
    leader.inputs[slot] = {residual};
    return true;
  });
}

void Absorption::TryActivation() {
  Try([](Node& leader, const Node& follower) {
    const auto* activation = std::any_cast<Activation>(&follower.params);
    if (activation == nullptr || follower.def->gradient.empty()) return false;  // Gradient ops have an Activation too.
    SetFusedActivation(leader.attrs, *activation);
    return true;
  });
}

// Paddle 2.5 and later reshape a bias first.
ValueId Absorption::TakeParameter(Node& leader, ValueId value) {
  if (IsParameter(value)) return value;
  const int index = producers_[value];
  if (index < 0 || gone_[index] || !graph_.nodes[index].def->is_view) return -1;
  const Node& view = graph_.nodes[index];
  const ValueId source = view.inputs[0][0];
  if (!IsParameter(source) || IsOverwrittenBetween(source, index, OnlyFollower())) return -1;
  size_t inputs = 0;
  size_t takers = 0;
  view.ForEachInput([&](ValueId /*input*/) { ++inputs; });
  view.ForEachOutput([&](ValueId output) { takers += consumers_[output].size() + (IsParameter(output) ? 1 : 0); });
  if (inputs != 1) return -1;
  if (takers == 1) {
    leader.origins.push_back(view.origins[0]);
    gone_[index] = true;
  }
  return source;
}

void Absorption::MergeInto(int follower_index) {
  Node leader = std::move(graph_.nodes[leader_]);
  Node& follower = graph_.nodes[follower_index];
  const ValueId before = leader.outputs[0][0];
  const ValueId after = successor_[before] = follower.outputs[0][0];
  // Those that took the shape of the old output now wait for the new one.
  for (const int consumer : consumers_[before]) {
    if (consumer != follower_index) consumers_[after].push_back(consumer);
  }
  leader.name += "+" + follower.name;
  leader.origins.insert(leader.origins.end(), follower.origins.begin(), follower.origins.end());
  leader.outputs[0] = {after};
  leader.ParseAttributes();
  follower = std::move(leader);
  gone_[std::exchange(leader_, follower_index)] = true;
}

}  // namespace scull::core
