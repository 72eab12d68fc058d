#include "framework/compiler/graph/infer_types.h"

#include <set>

#include "framework/compiler/graph/mark_dynamic.h"
#include "platform/threads/team.h"

namespace scull::core {
namespace {

class Inference {
 public:
  Inference(const Graph& graph, std::span<const TensorView> feeds) : graph_(graph), feeds_(feeds) {
    result_.types.reserve(graph.values.size());
    for (const Value& value : graph.values) {
      const bool is_fed = value.kind == ValueKind::kFeed && !value.is_dynamic;
      TensorType& type = result_.types.emplace_back(is_fed ? feeds[value.position].type : value.sample);
      if (value.is_dynamic && type.form == Form::kDense) type.shape = {0};  // So that it is given no memory beforehand.
    }
    result_.plans.resize(graph.nodes.size());
  }

  InferredTypes Run() {
    for (size_t index = 0; index < graph_.nodes.size(); ++index) {
      if (graph_.nodes[index].is_dynamic) continue;
      try {
        InferNode(graph_.nodes[index], result_.plans[index]);
      } catch (const Error& error) {
        graph_.FailAt(graph_.nodes[index], error, result_.types);
      }
    }
    return std::move(result_);
  }

 private:
  void InferNode(const Node& node, NodePlan& plan) {
    const auto source = [this](ValueId value) -> const void* { return Evaluate(value); };
    const auto sink = [this](ValueId value, const TensorType& type) {
      const Layout layout = graph_.values[value].sample.layout;
      Require(layout == Layout::kPlain || type.shape.rank() == 4, "the output's rank has changed");
      result_.types[value] = type;
      result_.types[value].layout = layout;
    };
    ShapeContext(node, result_.types.data(), plan, source, sink).Infer();
  }

  // Runs the nodes that `target` depends on, which start from shapes and constants alone: see MarkDynamic.
  const void* Evaluate(ValueId target) {
    if (producers_.empty()) {
      producers_ = graph_.Producers();
      data_.resize(graph_.values.size());
    }
    std::set<int> needed;
    for (std::vector<ValueId> stack = {target}; !stack.empty();) {
      const ValueId value = stack.back();
      stack.pop_back();
      if (data_[value] != nullptr) continue;
      if (producers_[value] < 0) {
        TakeFeed(value);
        continue;
      }
      if (!needed.insert(producers_[value]).second) continue;
      graph_.nodes[producers_[value]].ForEachRead([&](ValueId input) { stack.push_back(input); });
    }
    for (const int index : needed) RunOnHost(graph_.nodes[index], result_.plans[index]);
    return data_[target];
  }

  // Only in a graph whose dynamic nodes have not been marked.
  void TakeFeed(ValueId id) {
    const Value& value = graph_.values[id];
    Require(value.kind == ValueKind::kFeed && feeds_[value.position].data != nullptr,
            "its sizes depend on data that is not known before the program runs; give them as numbers");
    data_[id] = const_cast<void*>(feeds_[value.position].data);
  }

  void RunOnHost(const Node& node, const NodePlan& plan) {
    node.ForEachOutput(
        [&](ValueId value) { data_[value] = (result_.sizes[value] = Memory(result_.types[value].bytes())).data(); });
    Team alone;
    const KernelContext::Place place{.team = &alone};
    const OpContext op(node, result_.types.data(), plan);
    const Kernel& kernel = *node.def->FindKernel(DeviceKind::kCpu, op.KernelDtype());
    Memory packed;
    if (kernel.pack != nullptr) kernel.pack(KernelContext(op, data_.data(), place), packed);
    kernel.run(KernelContext(op, data_.data(), place, packed.data()));
  }

  const Graph& graph_;
  const std::span<const TensorView> feeds_;
  InferredTypes result_;
  std::vector<int> producers_;
  std::vector<void*> data_;
};

}  // namespace

InferredTypes InferTypes(const Graph& graph, std::span<const TensorView> feeds) {
  return Inference(graph, feeds).Run();
}

void InferSamples(Graph& graph, std::span<const TensorView> feeds) {
  MarkDynamic(graph);
  const std::vector<TensorType> types = InferTypes(graph, feeds).types;
  for (size_t id = 0; id < types.size(); ++id) {
    Value& value = graph.values[id];
    if (!value.is_dynamic) {
      value.sample = types[id];
    } else if (const VarDesc* var = graph.program->FindVar(value.name, graph.block);
               var != nullptr && var->dtype && value.sample.form == Form::kDense) {
      value.sample = {*var->dtype, var->shape};
    }
  }
}

}  // namespace scull::core
