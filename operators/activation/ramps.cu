// The ops that come down to a Ramp.

#include "operators/activation/unary.h"
#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/element_chain.h"
#include "operators/math/clip.h"
#include "operators/math/scale.h"

namespace scull::core {
namespace {

// `x` is the input of a gated ramp, and the output of any other.
struct RampGradient {
  Ramp ramp;
  bool corners_pass;

  SCULL_HOST_DEVICE float operator()(float x, float gradient) const {
    if (ramp.gated) {
      const float line = ramp.slope * x + ramp.offset;
      return gradient * (line <= ramp.low ? ramp.low : line >= ramp.high ? ramp.high : line + ramp.slope * x);
    }
    const bool passes = corners_pass ? x >= ramp.low && x <= ramp.high : x > ramp.low && x < ramp.high;
    return passes ? gradient * ramp.slope : 0;
  }
};

Ramp OfActivation(const OpContext& ctx) { return ctx.params<Ramp>(); }

Ramp OfScale(const OpContext& ctx) {
  const auto& params = ctx.params<scaling::Params>();
  const auto scale = static_cast<float>(params.scale);
  return {.slope = scale, .offset = static_cast<float>(params.bias) * (params.bias_after_scale ? 1 : scale)};
}

Ramp OfClip(const OpContext& ctx) {
  const auto& params = ctx.params<clip::Params>();
  return {.low = static_cast<float>(params.min), .high = static_cast<float>(params.max)};
}

template <Ramp (*RampOf)(const OpContext&)>
ElementOp DescribeRamp(const KernelContext& ctx) {
  return {.kind = ElementOp::kRamp, .ramp = RampOf(ctx)};
}

void RampGradientGpu(const KernelContext& ctx) {
  MapElements(GpuOf(ctx), ctx.OutputShape(0).numel(), RampGradient{OfActivation(ctx), false}, ctx.Output(0),
              ctx.Input(unary::kPoint), ctx.Input(unary::kOutGrad));
}

void ClipGradientGpu(const KernelContext& ctx) {
  MapElements(GpuOf(ctx), ctx.OutputShape(0).numel(), RampGradient{OfClip(ctx), ctx.params<clip::Params>().bounds_pass},
              ctx.Output(0), ctx.Input(clip::kX), ctx.Input(clip::kOutGrad));
}

bool HasFixedScale(const OpContext& ctx) {
  return !ctx.HasInput(scaling::kScaleTensor) && !ctx.HasInput(scaling::kBiasTensor);
}

bool HasFixedBounds(const OpContext& ctx) {
  return !ctx.HasInput(clip::kMin) && !ctx.HasInput(clip::kMax) && OfClip(ctx).low <= OfClip(ctx).high;
}

}  // namespace

void AddRampKernels(OpRegistry& registry) {
  AddGpuKernel(registry, {"relu", "relu6", "brelu", "hard_sigmoid", "hard_swish"},
               ElementKernel<DescribeRamp<OfActivation>>());
  AddGpuKernel(registry, {"relu_grad", "relu6_grad", "brelu_grad", "hard_sigmoid_grad", "hard_swish_grad"},
               {.run = RampGradientGpu});
  AddGpuKernel(registry, {"scale"}, ElementKernel<DescribeRamp<OfScale>>(HasFixedScale));
  AddGpuKernel(registry, {"clip"}, ElementKernel<DescribeRamp<OfClip>>(HasFixedBounds));
  AddGpuKernel(registry, {"clip_grad"}, {.run = ClipGradientGpu, .accepts = HasFixedBounds});
}

}  // namespace scull::core
