// The ops that come down to an Activation.

#include "operators/activation/unary.h"
#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/element_chain.h"
#include "operators/math/clip.h"
#include "operators/math/scale.h"

namespace scull::core {
namespace clamps {
namespace {

// `x` is the input of a gated activation, and the output of any other.
struct ActivationGradient {
  Activation activation;
  bool corners_pass;

  SCULL_HOST_DEVICE float operator()(float x, float gradient) const {
    if (activation.IsGated()) {
      const float line = activation.slope * x + activation.offset;
      return gradient * (line <= activation.low    ? activation.low
                         : line >= activation.high ? activation.high
                                                   : line + activation.slope * x);
    }
    const bool passes =
        corners_pass ? x >= activation.low && x <= activation.high : x > activation.low && x < activation.high;
    return passes ? gradient * activation.slope : 0;
  }
};

Activation OfActivation(const OpContext& ctx) { return ctx.params<Activation>(); }

Activation OfScale(const OpContext& ctx) {
  const auto& params = ctx.params<scaling::Params>();
  const auto scale = static_cast<float>(params.scale);
  return {.slope = scale, .offset = static_cast<float>(params.bias) * (params.bias_after_scale ? 1 : scale)};
}

Activation OfClip(const OpContext& ctx) {
  const auto& params = ctx.params<clip::Params>();
  return {.low = static_cast<float>(params.min), .high = static_cast<float>(params.max)};
}

template <Activation (*ActivationOf)(const OpContext&)>
ElementOp DescribeActivation(const KernelContext& ctx) {
  return {.kind = ElementOp::kClamp, .activation = ActivationOf(ctx)};
}

void ActivationGradientGpu(const KernelContext& ctx) {
  MapElements(GpuOf(ctx), ctx.OutputShape(0).numel(), ActivationGradient{OfActivation(ctx), false}, ctx.Output(0),
              ctx.Input(unary::kPoint), ctx.Input(unary::kOutGrad));
}

void ClipGradientGpu(const KernelContext& ctx) {
  MapElements(GpuOf(ctx), ctx.OutputShape(0).numel(),
              ActivationGradient{OfClip(ctx), ctx.params<clip::Params>().bounds_pass}, ctx.Output(0),
              ctx.Input(clip::kX), ctx.Input(clip::kOutGrad));
}

bool HasFixedScale(const OpContext& ctx) {
  return !ctx.HasInput(scaling::kScaleTensor) && !ctx.HasInput(scaling::kBiasTensor);
}

bool HasFixedBounds(const OpContext& ctx) {
  return !ctx.HasInput(clip::kMin) && !ctx.HasInput(clip::kMax) && OfClip(ctx).low <= OfClip(ctx).high;
}

}  // namespace
}  // namespace clamps

void AddClampKernels(OpRegistry& registry) {
  using namespace clamps;
  AddGpuKernel(registry, {"relu", "relu6", "brelu", "hard_sigmoid", "hard_swish"},
               ElementKernel<DescribeActivation<OfActivation>>());
  AddGpuKernel(registry, {"relu_grad", "relu6_grad", "brelu_grad", "hard_sigmoid_grad", "hard_swish_grad"},
               {.run = ActivationGradientGpu});
  AddGpuKernel(registry, {"scale"}, ElementKernel<DescribeActivation<OfScale>>(HasFixedScale));
  AddGpuKernel(registry, {"clip"}, ElementKernel<DescribeActivation<OfClip>>(HasFixedBounds));
  AddGpuKernel(registry, {"clip_grad"}, {.run = ClipGradientGpu, .accepts = HasFixedBounds});
}

}  // namespace scull::core
