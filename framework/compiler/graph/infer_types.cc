#include "framework/compiler/graph/infer_types.h"

#include <set>

#include "platform/threads/team.h"

namespace scull::core {
namespace {

class Inference {
 public:
  Inference(const PlanTemplate& common, std::span<const TensorView> feeds) : common_(common), feeds_(feeds) {
    result_.types.reserve(common.values.size());
    for (const Value& value : common.values) {
      const bool is_fed = value.kind == ValueKind::kFeed && !value.is_dynamic;
      TensorType& type = result_.types.emplace_back(is_fed ? feeds[value.position].type : value.sample);
      if (value.is_dynamic && type.form == Form::kDense) type.shape = {0};  // So that it is given no memory beforehand.
    }
    result_.plans.resize(common.calls.size());
  }

  InferredTypes Run() {
    for (int index = 0; index < std::ssize(common_.calls); ++index) {
      if (common_.calls[index].is_dynamic) continue;
      try {
        InferCall(common_.calls[index], result_.plans[index]);
      } catch (Error& error) {
        common_.Locate(error, index, result_.types);
        throw;
      }
    }
    return std::move(result_);
  }

 private:
  void InferCall(const Call& call, ShapePlan& plan) {
    const auto source = [this](ValueId value) -> const void* { return Evaluate(value); };
    const auto sink = [this](ValueId value, const TensorType& type) {
      const Layout layout = common_.values[value].sample.layout;
      Require(layout == Layout::kPlain || type.shape.rank() == 4, "the output's rank has changed");
      result_.types[value] = type;
      result_.types[value].layout = layout;
    };
    ShapeContext(call, result_.types.data(), plan, source, sink).Infer();
  }

  // Runs the calls that `target` depends on, which start from shapes and constants alone: see MarkDynamic.
  const void* Evaluate(ValueId target) {
    if (producers_.empty()) {
      producers_ = common_.Producers();
      data_.resize(common_.values.size());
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
      common_.calls[producers_[value]].ForEachRead([&](ValueId input) { stack.push_back(input); });
    }
    for (const int index : needed) RunOnHost(common_.calls[index], result_.plans[index]);
    return data_[target];
  }

  // Only in a graph whose dynamic nodes have not been marked.
  void TakeFeed(ValueId id) {
    const Value& value = common_.values[id];
    Require(value.kind == ValueKind::kFeed && feeds_[value.position].data != nullptr,
            "its sizes depend on data that is not known before the program runs; give them as numbers");
    data_[id] = const_cast<void*>(feeds_[value.position].data);
  }

  void RunOnHost(const Call& call, const ShapePlan& plan) {
    for (const ValueId value : call.outputs.all())
      data_[value] = (result_.sizes[value] = Memory(result_.types[value].bytes())).data();
    Team alone;
    const KernelContext::Place place{.team = &alone};
    const OpContext op(call, result_.types.data(), plan);
    const Kernel& kernel = *op.FindKernel(DeviceKind::kCpu);
    Memory packed;
    if (kernel.pack != nullptr) kernel.pack(KernelContext(op, data_.data(), place), packed);
    kernel.run(KernelContext(op, data_.data(), place, {packed.data()}));
  }

  const PlanTemplate& common_;
  const std::span<const TensorView> feeds_;
  InferredTypes result_;
  std::vector<int> producers_;
  std::vector<void*> data_;
};

}  // namespace

void MarkDynamic(Graph& graph) {
  std::vector<bool> is_foreseeable(graph.values.size());  // Whether its data, too, follows from shapes and constants.
  for (Node& node : graph.nodes) {
    node.is_dynamic = node.def->sizes_outputs;
    for (int slot = 0; slot < node.inputs.size(); ++slot) {
      for (const ValueId value : node.inputs[slot]) {
        node.is_dynamic |= graph.values[value].is_dynamic;
        node.is_dynamic |= node.def->inputs[slot].Is(kSizes) && !is_foreseeable[value];
      }
    }
    bool foreseeable = !node.is_dynamic;
    node.ForEachRead([&](ValueId value) { foreseeable &= is_foreseeable[value]; });
    for (const ValueId value : node.outputs.all()) {
      graph.values[value].is_dynamic = node.is_dynamic;
      is_foreseeable[value] = foreseeable;
    }
  }
}

InferredTypes InferTypes(const PlanTemplate& common, std::span<const TensorView> feeds) {
  return Inference(common, feeds).Run();
}

void InferSamples(Graph& graph, std::span<const TensorView> feeds) {
  MarkDynamic(graph);
  const std::unique_ptr<PlanTemplate> flat = Flatten(std::move(graph));
  const std::vector<TensorType> types = InferTypes(*flat, feeds).types;
  graph.values = std::move(flat->values);  // NOLINT(bugprone-use-after-move): this puts back what Flatten took.
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    graph.nodes[index].constants = std::move(flat->constants[index]);
    graph.nodes[index].from = std::move(flat->provenance[index]);
  }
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
