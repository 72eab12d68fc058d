#include "framework/compiler/graph/graph.h"

namespace scull::core {

void OperandList::Add(int slot, ValueId value) {
  list_.insert(list_.begin() + list_[slot + 1], value);
  for (int later = slot + 1; later < list_[0]; ++later) ++list_[later];
}

void OperandList::Clear(int slot) {
  const int count = list_[slot + 1] - list_[slot];
  list_.erase(list_.begin() + list_[slot], list_.begin() + list_[slot + 1]);
  for (int later = slot + 1; later < list_[0]; ++later) list_[later] -= count;
}

Node::Node(const OpDef& op) : def(&op), inputs(op.inputs.size()), outputs(op.outputs.size()) {
  static const Attributes kNone;
  from = {.name = op.type, .attrs = &kNone};
}

ValueId Graph::AddValue(Value value) {
  values.push_back(std::move(value));
  return static_cast<ValueId>(values.size()) - 1;
}

ValueId Graph::AddTemporaryLike(ValueId like) {
  return AddValue({.name = values[like].name, .sample = values[like].sample, .is_dynamic = values[like].is_dynamic});
}

std::vector<TensorType> Graph::Samples() const {
  std::vector<TensorType> types;
  types.reserve(values.size());
  for (const Value& value : values) types.push_back(value.sample);
  return types;
}

std::vector<Node> Graph::TakeNodes() {
  std::vector<Node> taken = std::exchange(nodes, {});
  nodes.reserve(taken.size());
  return taken;
}

Node UnaryNode(const OpDef& op, ValueId input, ValueId output) {
  Node node(op);
  node.inputs.Add(0, input);
  node.outputs.Add(0, output);
  return node;
}

std::unique_ptr<PlanTemplate> Flatten(Graph&& graph) {
  auto common = std::make_unique<PlanTemplate>();
  common->path = graph.program->path;
  common->model = graph.program->model;
  common->block = graph.block;
  common->ops = {graph.program, &graph.program->blocks[graph.block].ops};
  common->values = std::move(graph.values);
  // The calls point into the lists and the constants, which therefore must not move as they grow.
  std::vector<int>& lists = common->operand_lists;
  size_t length = 0;
  for (const Node& node : graph.nodes) length += node.inputs.list().size() + node.outputs.list().size();
  lists.reserve(length);
  common->constants.reserve(graph.nodes.size());
  common->calls.reserve(graph.nodes.size());
  common->provenance.reserve(graph.nodes.size());
  const auto append = [&](const OperandList& operands) {
    return Operands{&*lists.insert(lists.end(), operands.list().begin(), operands.list().end())};
  };
  for (Node& node : graph.nodes) {
    const CallConstants& constants = common->constants.emplace_back(std::move(node.constants));
    Call& call = common->calls.emplace_back(Call{{node.def, append(node.inputs), append(node.outputs), &constants}});
    call.placement = node.placement;
    call.is_dynamic = node.is_dynamic;
    call.prepares_next = node.prepares_next;
    common->is_dynamic |= node.is_dynamic;
    common->provenance.push_back(std::move(node.from));
  }
  return common;
}

}  // namespace scull::core
