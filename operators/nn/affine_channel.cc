#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/nn/normalize.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace affine_channel {
namespace {

enum { kX, kScale, kBias };

// Unlike the other ops, this one takes every layout but NCHW, AnyLayout too, to have the channels last.
bool ChannelsAreLastAxis(const Attributes& attrs) {
  return attrs.Choice("data_layout", {"AnyLayout", "NCHW", "NHWC", "ANYLAYOUT"}) != 1;
}

void InferShape(ShapeContext& ctx) {
  const ChannelBlock block = BlockOf(ctx.InputType(kX), ctx.params<bool>());
  for (const int slot : {kScale, kBias}) ctx.RequireElements(slot, block.channels);
  ctx.SetPlan(block);
  InferSameShape(ctx);
}

template <typename T>
void AffineChannelCpu(const KernelContext& ctx) {
  MapChannels<T>(ctx.team(), ctx.plan<ChannelBlock>(), {{ctx.Input<T>(kX)}, ctx.Input<T>(kScale), ctx.Input<T>(kBias)},
                 ctx.Output<T>(0));
}

}  // namespace
}  // namespace affine_channel

void AddAffineChannelOp(OpRegistry& registry) {
  using namespace affine_channel;
  registry.Add({.type = "affine_channel",
                .doc = "Scale * X + Bias, with a scale and a bias for each channel.",
                .inputs = {{"X", kImage}, "Scale", "Bias"},
                .outputs = {{"Out", kImage}},
                .parse = [](const Attributes& attrs) -> std::any { return ChannelsAreLastAxis(attrs); },
                .infer_shape = InferShape,
                .flops = [](const OpContext& ctx) { return 2 * ctx.InputShape(kX).numel(); },
                .layout =
                    [](const Attributes& attrs) {
                      return ChannelsAreLastAxis(attrs) ? LayoutRule::kPlain : LayoutRule::kFollowInputs;
                    },
                .in_place = {{kX, 0}},
                .kernels = SCULL_FLOAT_KERNELS(AffineChannelCpu)});
}

}  // namespace scull::core
