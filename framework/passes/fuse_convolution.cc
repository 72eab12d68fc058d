#include <algorithm>
#include <unordered_set>

#include "framework/passes/passes.h"
#include "framework/ramp.h"

namespace scull::core {
namespace {

// -1 for an empty slot.
ValueId InputOf(const Node& node, std::string_view slot) {
  const std::vector<ValueId>& values = node.inputs[node.def->InputSlot(slot)];
  return values.empty() ? -1 : values[0];
}

bool IsChannelsFirst(const Node& node, std::string_view attribute) {
  return node.attrs.String(attribute, "NCHW") != "NHWC";
}

// A convolution is any op with the Fused* slots. It absorbs its followers in the order in which its kernel applies
// them, and takes the place of the last, where the residual is sure to be ready.
class ConvolutionFusion {
 public:
  explicit ConvolutionFusion(Graph& graph)
      : graph_(graph), producers_(graph.Producers()), consumers_(graph.Consumers()), gone_(graph.nodes.size()) {
    for (const Node& node : graph.nodes) {
      node.ForEachOutput([&](ValueId value) { written_.insert(graph.values[value].variable); });
    }
    written_.erase(nullptr);
  }

  void Run() {
    std::vector<int> convolutions;
    for (int index = 0; index < std::ssize(graph_.nodes); ++index) {
      if (CanStartChain(graph_.nodes[index])) convolutions.push_back(index);
    }
    for (int index : convolutions) {
      const auto absorb = [&](const auto& absorbs, const auto&... how) {
        Node& conv = graph_.nodes[index];
        const int follower = OnlyFollower(conv);
        if (follower >= 0 && (this->*absorbs)(conv, graph_.nodes[follower], how...)) index = Merge(index, follower);
      };
      absorb(&ConvolutionFusion::AbsorbBias);
      absorb(&ConvolutionFusion::AbsorbBatchNorm);
      absorb(&ConvolutionFusion::AbsorbNumber, "elementwise_mul", "FusedScale");
      absorb(&ConvolutionFusion::AbsorbNumber, "elementwise_add", "FusedShift");
      absorb(&ConvolutionFusion::AbsorbResidual);
      absorb(&ConvolutionFusion::AbsorbActivation);
      absorb(&ConvolutionFusion::AbsorbNumber, "elementwise_mul", "FusedOutScale");
      absorb(&ConvolutionFusion::AbsorbNumber, "elementwise_add", "FusedOutShift");
    }
    std::vector<Node> kept;
    for (size_t index = 0; index < graph_.nodes.size(); ++index) {
      if (!gone_[index]) kept.push_back(std::move(graph_.nodes[index]));
    }
    graph_.nodes = std::move(kept);
  }

 private:
  bool CanStartChain(const Node& node) const {
    if (node.def->InputSlot("FusedBias") < 0 || !IsChannelsFirst(node, "data_format")) return false;
    // The node is going to run later, by when such state may have been overwritten.
    bool reads_written_state = false;
    node.ForEachInput([&](ValueId value) { reads_written_state |= written_.contains(graph_.values[value].variable); });
    return !reads_written_state;
  }

  bool IsConstant(ValueId value) const {
    return value >= 0 && graph_.values[value].kind == ValueKind::kState &&
           !written_.contains(graph_.values[value].variable);
  }

  const Shape& ShapeOf(ValueId value) const { return graph_.values[value].sample.shape; }

  int OnlyFollower(const Node& conv) const {
    const ValueId output = conv.outputs[0][0];
    const bool hidden = graph_.values[output].kind == ValueKind::kTemporary && consumers_[output].size() == 1;
    if (!hidden) return -1;
    const Node& follower = graph_.nodes[consumers_[output][0]];
    bool can_vanish = follower.is_dynamic == conv.is_dynamic && follower.tensor_attrs.empty();
    for (size_t slot = 1; slot < follower.outputs.size(); ++slot) {
      for (const ValueId side : follower.outputs[slot]) {
        can_vanish &= graph_.values[side].kind == ValueKind::kTemporary && consumers_[side].empty();
      }
    }
    return can_vanish ? consumers_[output][0] : -1;
  }

  // The other operand, if `follower` is of this type.
  static ValueId OtherOperand(const Node& conv, const Node& follower, std::string_view type) {
    if (follower.def->type != type) return -1;
    const ValueId x = InputOf(follower, "X");
    return x == conv.outputs[0][0] ? InputOf(follower, "Y") : x;
  }

  bool AbsorbBias(Node& conv, const Node& add) {
    ValueId bias = OtherOperand(conv, add, "elementwise_add");
    if (bias < 0) return false;
    const int64_t channels = ShapeOf(conv.outputs[0][0])[1];
    const int64_t axis = add.attrs.Int("axis", -1);
    const bool by_axis = ShapeOf(bias) == Shape{channels} && axis == 1;
    const bool by_shape = ShapeOf(bias) == Shape{1, channels, 1, 1} && axis <= 0;
    if (!by_axis && !by_shape) return false;

    // Paddle 2.5 and later reshape the bias first.
    const int view = producers_[bias];
    if (view >= 0 && !IsPrivateView(graph_.nodes[view])) return false;
    if (view >= 0) bias = graph_.nodes[view].inputs[0][0];
    if (!IsConstant(bias)) return false;
    if (view >= 0) {
      conv.origins.push_back(graph_.nodes[view].origins[0]);
      gone_[view] = true;
    }
    conv.inputs[conv.def->InputSlot("FusedBias")] = {bias};
    return true;
  }

  // A view with fixed sizes that has one reader, and so can go with it.
  bool IsPrivateView(const Node& node) const {
    size_t inputs = 0;
    size_t readers = 0;
    bool writes_state = false;
    node.ForEachInput([&](ValueId /*value*/) { ++inputs; });
    node.ForEachOutput([&](ValueId value) {
      readers += consumers_[value].size();
      writes_state |= graph_.values[value].kind == ValueKind::kState;
    });
    return node.def->is_view && inputs == 1 && readers == 1 && !writes_state;
  }

  bool AbsorbBatchNorm(Node& conv, const Node& norm) {
    if (!norm.def->type.ends_with("batch_norm") || !IsChannelsFirst(norm, "data_layout")) return false;
    if (!norm.attrs.Bool("scull.running_statistics", false)) return false;
    const std::vector<std::string> slots = {"Scale", "Bias", "Mean", "Variance"};
    if (!std::ranges::all_of(slots, [&](const std::string& slot) { return IsConstant(InputOf(norm, slot)); })) {
      return false;
    }
    for (const std::string& slot : slots) conv.inputs[conv.def->InputSlot("FusedNorm")].push_back(InputOf(norm, slot));
    conv.attrs.Set("scull.epsilon", norm.attrs.Double("epsilon", 1e-5));
    return true;
  }

  // PP-LCNetV3 learns one scale and one shift on each side of every activation.
  bool AbsorbNumber(Node& conv, const Node& follower, const char* type, const char* slot) {
    const ValueId number = OtherOperand(conv, follower, type);
    if (!IsConstant(number) || ShapeOf(number).numel() != 1 || ShapeOf(number).rank() > 4) return false;
    conv.inputs[conv.def->InputSlot(slot)] = {number};
    return true;
  }

  // The convolution's shape rule checks that the two stay alike for other feeds.
  bool AbsorbResidual(Node& conv, const Node& add) {
    const ValueId residual = OtherOperand(conv, add, "elementwise_add");
    const int slot = conv.def->InputSlot("FusedResidual");
    if (residual < 0 || slot < 0 || conv.is_dynamic || ShapeOf(residual) != ShapeOf(conv.outputs[0][0])) return false;
    if (written_.contains(graph_.values[residual].variable)) return false;  // As in CanStartChain.
    conv.inputs[slot] = {residual};
    return true;
  }

  // NOLINTNEXTLINE(readability-convert-member-functions-to-static): it is called like the others.
  bool AbsorbActivation(Node& conv, const Node& activation) {
    const auto* ramp = std::any_cast<Ramp>(&activation.params);
    if (ramp == nullptr) return false;
    conv.attrs.Set("scull.ramp",
                   std::vector<double>{ramp->slope, ramp->offset, ramp->low, ramp->high, ramp->gated ? 1.0 : 0.0});
    return true;
  }

  int Merge(int conv_index, int follower_index) {
    Node conv = std::move(graph_.nodes[conv_index]);
    Node& follower = graph_.nodes[follower_index];
    conv.name += "+" + follower.name;
    conv.origins.insert(conv.origins.end(), follower.origins.begin(), follower.origins.end());
    conv.outputs[0] = follower.outputs[0];
    conv.ParseAttributes();
    follower = std::move(conv);
    gone_[conv_index] = true;
    return follower_index;
  }

  Graph& graph_;
  const std::vector<int> producers_;
  const std::vector<std::vector<int>> consumers_;
  std::vector<bool> gone_;
  std::unordered_set<const Variable*> written_;
};

}  // namespace

void FuseConvolution(Graph& graph) { ConvolutionFusion(graph).Run(); }

}  // namespace scull::core
