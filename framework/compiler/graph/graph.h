// A block of a program in SSA form, which the passes rewrite: each write of a variable makes a new value, so a value
// has one producer and never changes.
#pragma once

#include "framework/plan/plan_template.h"
#include "framework/program/program.h"

namespace scull::core {

// The list that an Operands views, in a form that a pass can change.
class OperandList {
 public:
  explicit OperandList(size_t slots) : list_(slots + 1, static_cast<int>(slots) + 1) {}

  Operands view() const { return {list_.data()}; }
  int size() const { return view().size(); }
  std::span<const ValueId> operator[](int slot) const { return view()[slot]; }
  std::span<ValueId> operator[](int slot) { return {list_.data() + list_[slot], list_.data() + list_[slot + 1]}; }
  std::span<const ValueId> all() const { return view().all(); }
  std::span<ValueId> all() { return std::span(list_).subspan(list_[0]); }
  const std::vector<int>& list() const { return list_; }

  void Add(int slot, ValueId value);
  void Clear(int slot);

 private:
  std::vector<int> list_;
};

struct Node {
  // With no attributes and empty slots.
  explicit Node(const OpDef& op);

  const OpDef* def;
  OperandList inputs;
  OperandList outputs;
  CallConstants constants;
  Provenance from;
  Placement placement = Placement::kHost;  // These three are as in Call.
  bool is_dynamic = false;
  bool prepares_next = false;

  OpCall call() const { return {def, inputs.view(), outputs.view(), &constants}; }
  const Attributes& attrs() const { return *from.attrs; }
  bool on_device() const { return placement == Placement::kDevice; }
  void ForEachRead(FunctionRef<void(ValueId)> visit) const { call().ForEachRead(visit); }
};

struct Graph {
  std::shared_ptr<const Program> program;
  int block = 0;
  std::vector<Value> values;
  std::vector<Node> nodes;  // In an order in which they can run one by one.

  ValueId AddValue(Value value);
  // A temporary with the name and type of `like`.
  ValueId AddTemporaryLike(ValueId like);
  std::vector<TensorType> Samples() const;
  // Leaves it with no nodes, for a pass that puts them back one by one, among new ones.
  std::vector<Node> TakeNodes();
};

// A node of an op that takes one value and gives one.
Node UnaryNode(const OpDef& op, ValueId input, ValueId output);

// Lays the graph out in flat arrays: the values, the calls and their provenance. The rest of the template is empty.
// It moves out of the graph all but the operands.
std::unique_ptr<PlanTemplate> Flatten(Graph&& graph);

}  // namespace scull::core
