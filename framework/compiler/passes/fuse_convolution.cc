#include <algorithm>

#include "framework/compiler/passes/absorption.h"
#include "framework/compiler/passes/passes.h"

namespace scull::core {
namespace {

bool IsChannelsFirst(const Node& node, std::string_view attribute) {
  return node.attrs.String(attribute, "NCHW") != "NHWC";
}

bool AbsorbBias(Absorption& graph, Node& conv, const Node& add) {
  const ValueId operand = OtherOperand(conv, add, "elementwise_add");
  if (operand < 0 || graph.Of(conv.outputs[0][0]).sample.shape.rank() != 4) return false;
  const Shape& shape = graph.Of(operand).sample.shape;
  const int64_t channels = graph.Of(conv.outputs[0][0]).sample.shape[1];
  const int64_t axis = add.attrs.Int("axis", -1);
  const bool by_axis = shape == Shape{channels} && axis == 1;
  const bool by_shape = shape == Shape{1, channels, 1, 1} && axis <= 0;
  const ValueId bias = by_axis || by_shape ? graph.TakeParameter(conv, operand) : -1;
  if (bias >= 0) conv.inputs[conv.def->InputSlot("FusedBias")] = {bias};
  return bias >= 0;
}

bool AbsorbBatchNorm(const Absorption& graph, Node& conv, const Node& norm) {
  if (!norm.def->type.ends_with("batch_norm") || !IsChannelsFirst(norm, "data_layout")) return false;
  if (!norm.attrs.Bool("scull.running_statistics", false)) return false;
  constexpr std::array kSlots = {"Scale", "Bias", "Mean", "Variance"};
  if (!std::ranges::all_of(kSlots, [&](const char* slot) { return graph.IsParameter(InputOf(norm, slot)); }))
    return false;
  for (const char* slot : kSlots) conv.inputs[conv.def->InputSlot("FusedNorm")].push_back(InputOf(norm, slot));
  conv.attrs.Set("scull.epsilon", norm.attrs.Double("epsilon", 1e-5));
  return true;
}

// PP-LCNetV3 learns one scale and one shift on each side of every activation.
void TryNumber(Absorption& graph, const char* type, const char* slot) {
  graph.Try([&](Node& conv, const Node& follower) {
    const ValueId number = OtherOperand(conv, follower, type);
    if (!graph.IsParameter(number)) return false;
    if (const Shape& shape = graph.Of(number).sample.shape; shape.numel() != 1 || shape.rank() > 4) return false;
    conv.inputs[conv.def->InputSlot(slot)] = {number};
    return true;
  });
}

}  // namespace

void FuseConvolution(Graph& graph) {
  Absorption absorption(graph);
  absorption.ForEachLeader("FusedNorm", [&](const Node& leader) {
    if (!IsChannelsFirst(leader, "data_format")) return;
    absorption.Try([&](Node& conv, const Node& add) { return AbsorbBias(absorption, conv, add); });
    absorption.Try([&](Node& conv, const Node& norm) { return AbsorbBatchNorm(absorption, conv, norm); });
    TryNumber(absorption, "elementwise_mul", "FusedScale");
    TryNumber(absorption, "elementwise_add", "FusedShift");
    absorption.TryResidual();
    absorption.TryActivation();
    TryNumber(absorption, "elementwise_mul", "FusedOutScale");
    TryNumber(absorption, "elementwise_add", "FusedOutShift");
  });
}

}  // namespace scull::core
