// Moves the ops that follow a producer into its epilogue, in the order in which its kernel applies them. The producer
// takes the place of the last, where all that they read is sure to be ready.
#include <climits>
#include <unordered_map>

#include "framework/compiler/passes/passes.h"
#include "framework/op/op_context.h"

namespace scull::core {
namespace {

class EpilogueFusion {
 public:
  explicit EpilogueFusion(Graph& graph)
      : graph_(graph),
        samples_(graph.Samples()),
        uses_(graph.values.size()),
        successor_(graph.values.size(), -1),
        gone_(graph.nodes.size()) {
    for (int index = 0; index < std::ssize(graph.nodes); ++index) {
      const Node& node = graph.nodes[index];
      node.ForEachRead([&](ValueId value) { ++uses_[value].reads; });
      for (const ValueId value : node.inputs.all()) {
        Uses& uses = uses_[value];
        if (uses.takers++ < 2) uses.first_takers[uses.takers - 1] = index;
      }
      for (const ValueId value : node.outputs.all()) {
        uses_[value].writer = index;
        if (Of(value).variable != nullptr) writers_[Of(value).variable].push_back(index);
      }
    }
  }

  void FuseInto(int index) {
    producer_ = index;
    const EpilogueRule& rule = *producer().def->epilogue;
    if (!CanFuse(rule)) return;
    Try(EpilogueStage::kAdd, [&](const Node& add, const EpilogueStage& stage) {
      return Take(rule.bias, BiasIn(OtherOperand(add), stage.axis, add));
    });
    Try(EpilogueStage::kBatchNorm, [&](const Node& norm, const EpilogueStage& stage) {
      const auto is_given = [&](int slot) { return !norm.inputs[slot].empty() && IsParameter(norm.inputs[slot][0]); };
      if (rule.batch_norm < 0 || !std::ranges::all_of(std::array{1, 2, 3, 4}, is_given)) return false;
      producer().constants.epilogue.epsilon = stage.constants.epsilon;
      return std::ranges::all_of(norm.inputs.all().subspan(1, 4),
                                 [&](ValueId id) { return Take(rule.batch_norm, id); });
    });
    TryNumber(EpilogueStage::kMultiply, rule.weight_scale);
    TryNumber(EpilogueStage::kAdd, rule.weight_shift);
    // The producer's shape rule checks that the two stay alike for other feeds.
    Try(EpilogueStage::kAdd, [&](const Node& add, const EpilogueStage& /*stage*/) {
      const ValueId residual = OtherOperand(add);
      return !producer().is_dynamic && Of(residual).sample == Of(output()).sample && Take(rule.residual, residual);
    });
    Try(EpilogueStage::kActivation, [&](const Node& /*activation*/, const EpilogueStage& stage) {
      producer().constants.epilogue.activation = stage.constants.activation;
      return true;
    });
    TryNumber(EpilogueStage::kMultiply, rule.scale);
    TryNumber(EpilogueStage::kAdd, rule.shift);
  }

  void DropFusedNodes() {
    std::erase_if(graph_.nodes, [&](const Node& node) { return gone_[&node - graph_.nodes.data()]; });
    for (Node& node : graph_.nodes) {
      for (ValueId& value : node.inputs.all()) {
        while (successor_[value] >= 0) value = successor_[value];
      }
    }
  }

 private:
  struct Uses {
    int writer = -1;
    int reads = 0;   // Of its data.
    int takers = 0;  // These include the nodes that take only its shape.
    std::array<int, 2> first_takers = {INT_MAX, INT_MAX};
  };

  Node& producer() { return graph_.nodes[producer_]; }
  ValueId output() { return producer().outputs[0][0]; }
  const Value& Of(ValueId value) const { return graph_.values[value]; }
  bool IsParameter(ValueId value) const { return Of(value).kind == ValueKind::kState && !Of(value).is_dynamic; }
  ValueId OtherOperand(const Node& binary) { return binary.inputs[binary.inputs[0][0] == output() ? 1 : 0][0]; }

  template <typename Answer>
  Answer Ask(Answer (*rule)(const OpContext&), const Node& node) const {
    return rule({node.call(), samples_.data(), ShapePlan()});
  }

  bool CanFuse(const EpilogueRule& rule) {
    // A convolution that is written for NHWC keeps the plain layout, and has its channels on another axis.
    if (rule.engine == EpilogueRule::kConvolution)
      return producer().def->layout(producer().attrs()) != LayoutRule::kPlain;
    const Value& weights = Of(producer().inputs[rule.weights][0]);
    return !weights.is_dynamic && (weights.sample.dtype == DataType::kFloat32 || producer().constants.quantization) &&
           !producer().constants.HasTensorAttributes();
  }

  bool Take(int slot, ValueId value) {
    if (slot >= 0 && value >= 0) producer().inputs.Add(slot, value);
    return slot >= 0 && value >= 0;
  }

  bool IsOverwrittenBetween(ValueId value, int after, int before) const {
    const auto writers = writers_.find(Of(value).variable);
    if (writers == writers_.end()) return false;
    const auto next = std::ranges::upper_bound(writers->second, after);
    return next != writers->second.end() && *next <= before;
  }

  // The one reader of the producer's output, if neither that output nor any but the reader's first has to exist.
  int OnlyConsumer() {
    if (Of(output()).kind != ValueKind::kTemporary || uses_[output()].reads != 1) return -1;
    const int index = uses_[output()].first_takers[0];  // Gradient ops take the shape of it, later on.
    if (gone_[index]) return -1;                        // It has joined another producer.
    const Node& consumer = graph_.nodes[index];
    bool can_vanish = false;
    consumer.ForEachRead([&](ValueId value) { can_vanish |= value == output(); });
    can_vanish &= consumer.is_dynamic == producer().is_dynamic && !consumer.constants.HasTensorAttributes();
    for (const ValueId value : consumer.outputs.all())
      can_vanish &=
          Of(value).kind == ValueKind::kTemporary && (value == consumer.outputs.all()[0] || uses_[value].takers == 0);
    for (const ValueId value : producer().inputs.all()) can_vanish &= !IsOverwrittenBetween(value, producer_, index);
    return can_vanish ? index : -1;
  }

  // If the only consumer is of this kind, and `take` gives the producer its work, the two become one node.
  void Try(EpilogueStage::Kind kind, FunctionRef<bool(const Node&, const EpilogueStage&)> take) {
    const int index = OnlyConsumer();
    if (index < 0 || graph_.nodes[index].def->as_epilogue == nullptr) return;
    Node& consumer = graph_.nodes[index];
    const EpilogueStage stage = Ask(consumer.def->as_epilogue, consumer);
    if (stage.kind != kind || !take(consumer, stage)) return;
    // Those that took the shape of the old output now take that of the new one.
    const ValueId after = successor_[output()] = consumer.outputs[0][0];
    std::array<int, 2>& first = uses_[after].first_takers;
    const int next = uses_[output()].first_takers[1];
    first = {std::min(first[0], next), std::min(first[1], std::max(first[0], next))};
    Provenance& from = producer().from;
    from.name += "+" + consumer.from.name;
    from.origins.insert(from.origins.end(), consumer.from.origins.begin(), consumer.from.origins.end());
    producer().outputs[0][0] = after;
    consumer = std::move(producer());
    gone_[std::exchange(producer_, index)] = true;
  }

  // PP-LCNetV3 learns one scale and one shift on each side of every activation.
  void TryNumber(EpilogueStage::Kind kind, int slot) {
    Try(kind, [&](const Node& consumer, const EpilogueStage& /*stage*/) {
      const ValueId number = OtherOperand(consumer);
      const Shape& shape = Of(number).sample.shape;
      return IsParameter(number) && shape.numel() == 1 && shape.rank() <= 4 && Take(slot, number);
    });
  }

  // The parameter behind an operand that is added along the producer's channels or columns, or -1.
  ValueId BiasIn(ValueId operand, int64_t axis, const Node& add) {
    const EpilogueRule& rule = *producer().def->epilogue;
    const int64_t length = Ask(rule.bias_length, producer());
    const Shape& shape = Of(operand).sample.shape;
    if (length < 0) return -1;
    if (rule.engine == EpilogueRule::kConvolution) {
      const bool fits = (shape == Shape{length} && axis == 1) || (shape == Shape{1, length, 1, 1} && axis <= 0);
      return fits ? ParameterBehind(operand) : -1;
    }
    const bool on_last_axis = axis == -1 || (!add.is_dynamic && axis == Of(add.outputs[0][0]).sample.shape.rank() - 1);
    const bool fits = on_last_axis && shape == Shape{length} && IsParameter(producer().inputs[rule.weights][0]);
    return fits && IsParameter(operand) ? operand : -1;
  }

  // Paddle 2.5 and later reshape a bias first. That view goes too, if nothing else takes it.
  ValueId ParameterBehind(ValueId value) {
    if (IsParameter(value)) return value;
    const int index = uses_[value].writer;
    if (index < 0 || gone_[index] || !graph_.nodes[index].def->is_view) return -1;
    const Node& view = graph_.nodes[index];
    const ValueId source = view.inputs[0][0];
    if (view.inputs.all().size() != 1 || !IsParameter(source) || IsOverwrittenBetween(source, index, OnlyConsumer()))
      return -1;
    int takers = 0;
    for (const ValueId id : view.outputs.all()) takers += uses_[id].takers + (IsParameter(id) ? 1 : 0);
    if (takers == 1) {
      producer().from.origins.push_back(view.from.origins[0]);
      gone_[index] = true;
    }
    return source;
  }

  Graph& graph_;
  const std::vector<TensorType> samples_;
  std::vector<Uses> uses_;                                         // By value.
  std::unordered_map<const Variable*, std::vector<int>> writers_;  // In order.
  std::vector<ValueId> successor_;  // Of a value that is gone, the one that now gives its shape.
  std::vector<bool> gone_;
  int producer_ = -1;
};

}  // namespace

void FuseEpilogues(Graph& graph, EpilogueRule::Engine engine) {
  std::vector<int> producers;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const EpilogueRule* rule = graph.nodes[index].def->epilogue;
    if (rule != nullptr && rule->engine == engine) producers.push_back(index);
  }
  if (producers.empty()) return;
  EpilogueFusion fusion(graph);
  for (const int producer : producers) fusion.FuseInto(producer);
  fusion.DropFusedNodes();
}

}  // namespace scull::core
