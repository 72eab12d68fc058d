#include "framework/compiler/graph/graph.h"

#include "platform/error.h"
#include "platform/text.h"

namespace scull::core {
namespace {

void ForEach(const std::vector<std::vector<ValueId>>& slots, FunctionRef<void(ValueId)> visit) {
  for (const std::vector<ValueId>& slot : slots) {
    for (const ValueId value : slot) visit(value);
  }
}

std::string DescribeSource(const Graph& graph, const std::vector<int>& producers, ValueId value) {
  // Looks through the copies and conversions that passes have added.
  while (producers[value] >= 0 && graph.nodes[producers[value]].origins.empty()) {
    if (graph.nodes[producers[value]].inputs[0].empty()) return "never written";
    value = graph.nodes[producers[value]].inputs[0][0];
  }
  if (producers[value] >= 0) {
    const int op_index = graph.nodes[producers[value]].origins.back();
    return fmt::format("written by op {} ({})", op_index,
                       Printable(graph.program->blocks[graph.block].ops[op_index].type));
  }
  if (graph.values[value].kind != ValueKind::kFeed) return "parameter";
  return graph.block == 0 ? "feed" : "from outside the block";
}

}  // namespace

Node::Node(const OpDef& op, Attributes attributes, std::vector<TensorAttribute> from_tensors)
    : def(&op),
      name(op.type),
      attrs(std::move(attributes)),
      tensor_attrs(std::move(from_tensors)),
      inputs(op.inputs.size()),
      outputs(op.outputs.size()) {
  ParseAttributes();
}

void Node::ParseAttributes() {
  if (def->parse != nullptr && tensor_attrs.empty()) params = def->parse(attrs);
}

void Node::ForEachRead(FunctionRef<void(ValueId)> visit) const {
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    if (def->inputs[slot].Is(kShapeOnly)) continue;
    for (const ValueId value : inputs[slot]) visit(value);
  }
}

void Node::ForEachInput(FunctionRef<void(ValueId)> visit) const { ForEach(inputs, visit); }
void Node::ForEachOutput(FunctionRef<void(ValueId)> visit) const { ForEach(outputs, visit); }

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

std::vector<int> Graph::Producers() const {
  std::vector<int> producers(values.size(), -1);
  for (int index = 0; index < std::ssize(nodes); ++index) {
    nodes[index].ForEachOutput([&](ValueId value) { producers[value] = index; });
  }
  return producers;
}

std::vector<std::vector<int>> Graph::Consumers() const {
  std::vector<std::vector<int>> consumers(values.size());
  for (int index = 0; index < std::ssize(nodes); ++index) {
    nodes[index].ForEachInput([&](ValueId value) { consumers[value].push_back(index); });
  }
  return consumers;
}

void Graph::FailAt(const Node& node, const Error& cause, const std::vector<TensorType>& types) const {
  std::string message = node.origins.empty() ? fmt::format("{}, {}", Printable(program->path), node.name)
                                             : program->Locate(block, node.origins.front());
  message += fmt::format(": {}", cause.what());
  const std::vector<int> producers = Producers();
  for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
    for (const ValueId value : node.inputs[slot]) {
      message += fmt::format("\n  {} = {}  {}  {}", node.def->inputs[slot].name, Quote(values[value].name),
                             types[value].ToString(), DescribeSource(*this, producers, value));
    }
  }
  if (!node.origins.empty()) {
    const std::string& line = program->blocks[block].ops[node.origins.front()].source_line;
    if (!line.empty()) message += fmt::format("\n  made at {}", Printable(line));
  }
  FailAgain(cause, message);
}

Node UnaryNode(const OpDef& op, ValueId input, ValueId output, Attributes attrs) {
  Node node(op, std::move(attrs));
  node.inputs[0] = {input};
  node.outputs[0] = {output};
  return node;
}

}  // namespace scull::core
