#include "framework/compiler/graph/build_graph.h"

#include <memory_resource>
#include <set>
#include <unordered_map>

#include "framework/op/sub_block.h"
#include "platform/error.h"
#include "platform/text.h"

namespace scull::core {
namespace {

// Sizes are not checked: PaddleOCR feeds other sizes than its models declare.
void CheckFeed(const Program& program, std::vector<std::string>& inputs, const std::string& name,
               const TensorType& type) {
  const VarDesc* var = program.FindVar(name);
  const std::string path = Printable(program.path);
  if (inputs.empty() && (var == nullptr || !var->is_feed)) inputs = program.InputNames();  // That takes a while.
  if (var == nullptr || !(var->is_feed || std::ranges::count(inputs, name) > 0)) {
    Fail("{}: has no input called {}; its inputs are {}", path, Quote(name), QuoteAll(inputs));
  }
  if (!var->dtype) Fail("{}: the input {} is {}, which cannot be fed", path, Quote(name), var->unsupported);
  RequireValidFeed(program, name, type);
  if (type.dtype != *var->dtype || type.shape.rank() != var->shape.rank()) {
    Fail("{}: the feed {} is {} but the program declares {}; give it that type and number of dimensions", path,
         Quote(name), type.ToString(), TensorType{*var->dtype, var->shape}.ToString());
  }
}

bool HasNoMemory(const TensorType& type) { return type.form == Form::kArray || type.form == Form::kUnset; }

class GraphBuilder {
 public:
  GraphBuilder(const Request& request, const OpRegistry& registry, Scope& scope)
      : registry_(registry), scope_(scope), graph_{.program = request.program, .block = request.block} {
    const size_t ops = request.program->blocks[request.block].ops.size();
    graph_.nodes.reserve(ops + request.fetches.size());
    graph_.values.reserve(2 * ops);
    newest_.reserve(2 * ops);
  }

  void AddFeed(const std::string& name, const TensorType& type, int position) {
    if (newest_.contains(name)) Fail("{}: {} is fed twice; feed it once", Printable(graph_.program->path), Quote(name));
    const bool is_dynamic = HasNoMemory(type);
    newest_[name] = graph_.AddValue({.name = name,
                                     .kind = ValueKind::kFeed,
                                     .sample = is_dynamic ? TensorType{.form = type.form} : type,
                                     .position = position,
                                     .is_dynamic = is_dynamic});
  }

  void AddOp(const OpDesc& op, int index) {
    Node node(registry_.Get(op.type));
    node.from.origins = {index};
    node.from.attrs = &op.attrs;
    if (!op.tensor_attrs.empty()) {
      node.constants.params = TensorAttributes{&op};
    } else if (node.def->parse != nullptr) {
      node.constants.params = node.def->parse(op.attrs);
    }
    if (op.attrs.Int("op_role", 0) == kLossGradientRole) node.from.name = "Scale LossGrad";
    for (const auto& [slot, names] : op.inputs) {
      for (const std::string& name : names) node.inputs.Add(node.def->InputSlot(slot), Read(name));
    }
    for (const auto& [attribute, names] : op.tensor_attrs) {
      for (const std::string& name : names) node.inputs.Add(node.def->AttributeSlot(), Read(name));
    }
    if (const auto out = op.outputs.find("Out"); out != op.outputs.end() && node.def->InputSlot(kPriorSlot) >= 0) {
      for (const std::string& name : out->second) node.inputs.Add(node.def->InputSlot(kPriorSlot), Prior(name));
    }
    for (const auto& [slot, names] : op.outputs) {
      const int position = node.def->OutputSlot(slot);
      if (position < 0) continue;
      for (const std::string& name : names) node.outputs.Add(position, Write(name));
    }
    graph_.nodes.push_back(std::move(node));
    for (const auto& [slot, names] : op.outputs) {
      for (const std::string& name : names) StoreAsDeclared(name);
    }
  }

  void AddFetch(const std::string& name, int position) {
    const Program& program = *graph_.program;
    if (!newest_.contains(name) && program.FindVar(name, graph_.block) == nullptr) {
      Fail("{}: has no variable called {} to fetch; scull inspect --format=pbtxt lists them (by default it fetches {})",
           Printable(program.path), Quote(name), QuoteAll(program.DefaultFetches()));
    }
    ValueId source = Read(name);
    if (graph_.block == 0 && IsDeclaredHalf(name)) source = AddCast(source, DataType::kFloat16, {.name = name});
    const ValueId result = graph_.AddValue({.name = name, .kind = ValueKind::kResult, .position = position});
    graph_.nodes.push_back(UnaryNode(registry_.Get("fetch"), source, result));
    graph_.nodes.back().from.name = graph_.block == 0 ? "Fetch" : "yield";
  }

  Graph Finish() { return std::move(graph_); }

 private:
  Variable* FindState(const std::string& name) {
    const VarDesc* var = graph_.program->FindVar(name, graph_.block);
    return (var != nullptr && var->persistable) || name == kRandomEngineName ? &scope_.FindOrAdd(name) : nullptr;
  }

  bool IsDeclaredHalf(const std::string& name) const {
    const VarDesc* var = graph_.program->FindVar(name, graph_.block);
    return var != nullptr && var->dtype == DataType::kFloat16 && !var->is_array;
  }

  ValueId AddCast(ValueId from, DataType dtype, Value to) {
    Node& node = graph_.nodes.emplace_back(UnaryNode(registry_.Get("cast"), from, graph_.AddValue(std::move(to))));
    node.from.own_attrs = std::make_shared<const Attributes>(Attributes{{"out_dtype", static_cast<int64_t>(dtype)}});
    node.from.attrs = node.from.own_attrs.get();
    node.constants.params = node.def->parse(node.attrs());
    return node.outputs[0][0];
  }

  // Ops see float32 in the place of float16.
  ValueId Read(const std::string& name) {
    const ValueId value = ReadAsStored(name);
    if (graph_.values[value].sample.dtype != DataType::kFloat16) return value;
    return newest_[name] = AddCast(value, DataType::kFloat32, {.name = name});
  }

  void StoreAsDeclared(const std::string& name) {
    if (halves_to_store_.erase(name) == 0) return;
    AddCast(newest_[name], DataType::kFloat16, {.name = name, .kind = ValueKind::kState, .variable = FindState(name)});
  }

  ValueId ReadAsStored(const std::string& name) {
    if (const auto found = newest_.find(name); found != newest_.end()) return found->second;
    Value value{.name = name, .kind = ValueKind::kMissing, .variable = FindState(name)};
    if (value.variable != nullptr && value.variable->has_value()) {
      value.kind = ValueKind::kState;
      value.sample = value.variable->type();
      value.is_dynamic = HasNoMemory(value.sample);
    } else if (const VarDesc* var = graph_.program->FindVar(name, graph_.block); var != nullptr && var->is_array) {
      return newest_[name] = AddSource("create_array", name);  // In Paddle, declaring an array makes it.
    }
    return newest_[name] = graph_.AddValue(std::move(value));
  }

  // As Read, for a variable that need not have a value yet.
  ValueId Prior(const std::string& name) {
    const ValueId value = Read(name);
    if (graph_.values[value].kind != ValueKind::kMissing) return value;
    if (no_value_ < 0) no_value_ = AddSource("no_value", "@NO_VALUE@");
    return no_value_;
  }

  ValueId AddSource(std::string_view op_type, const std::string& name) {
    Node& node = graph_.nodes.emplace_back(registry_.Get(op_type));
    node.outputs.Add(0, graph_.AddValue({.name = name}));
    return node.outputs[0][0];
  }

  ValueId Write(const std::string& name) {
    Variable* variable = graph_.block == 0 ? FindState(name) : nullptr;
    if (variable != nullptr && IsDeclaredHalf(name)) {
      halves_to_store_.insert(name);
      variable = nullptr;
    }
    const ValueKind kind = variable != nullptr ? ValueKind::kState : ValueKind::kTemporary;
    return newest_[name] = graph_.AddValue({.name = name, .kind = kind, .variable = variable});
  }

  const OpRegistry& registry_;
  Scope& scope_;
  Graph graph_;
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<std::string_view, ValueId> newest_{&memory_};
  std::set<std::string_view> halves_to_store_;
  ValueId no_value_ = -1;
};

}  // namespace

Graph BuildGraph(const Request& request, std::span<const TensorView> feeds, const OpRegistry& registry, Scope& scope) {
  const Program& program = *request.program;
  GraphBuilder builder(request, registry, scope);
  std::vector<std::string> inputs;
  for (int i = 0; i < std::ssize(feeds); ++i) {
    if (request.block == 0) CheckFeed(program, inputs, request.feeds[i], feeds[i].type);
    builder.AddFeed(request.feeds[i], feeds[i].type, i);
  }
  const std::vector<OpDesc>& ops = program.blocks[request.block].ops;
  for (int i = 0; i < std::ssize(ops); ++i) {
    if (!ops[i].IsFeedOrFetch()) builder.AddOp(ops[i], i);
  }
  for (int i = 0; i < std::ssize(request.fetches); ++i) builder.AddFetch(request.fetches[i], i);
  return builder.Finish();
}

void RequireInputsPresent(const Graph& graph) {
  if (std::ranges::find(graph.values, ValueKind::kMissing, &Value::kind) == graph.values.end()) return;
  const std::vector<std::string> inputs = graph.program->InputNames();
  std::vector<std::string> feeds;
  std::vector<std::string> parameters;
  std::vector<std::string> others;
  std::vector<bool> is_taken(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId value : node.inputs.all()) is_taken[value] = true;
  }
  for (size_t id = 0; id < graph.values.size(); ++id) {
    const Value& value = graph.values[id];
    if (value.kind != ValueKind::kMissing || !is_taken[id]) continue;
    const bool is_input = std::ranges::find(inputs, value.name) != inputs.end();
    (value.variable != nullptr ? parameters : is_input ? feeds : others).push_back(value.name);
  }
  const std::string path = Printable(graph.program->path);
  if (!parameters.empty()) {
    Fail("{}: no value for the persistable {}; load its parameters (--params) or run its startup program (--startup)",
         path, QuoteAll(parameters, 4));
  }
  if (!feeds.empty()) Fail("{}: no feed for {}; add each to the feed under that name", path, QuoteAll(feeds));
  if (!others.empty()) {
    Fail("{}: no op gives a value to {} here; fetch something else, or export the model again", path, QuoteAll(others));
  }
}

void RequireValidFeed(const Program& program, const std::string& name, const TensorType& type) {
  try {
    type.RequireValid();
  } catch (const Error& error) {
    Fail("{}: the feed {}: {}", Printable(program.path), Quote(name), error.what());
  }
}

}  // namespace scull::core
