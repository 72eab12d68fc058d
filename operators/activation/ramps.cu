// The ops that come down to a Ramp.

#include "operators/activation/unary.h"
#include "operators/creation/dropout.h"
#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/element_chain.h"
#include "operators/math/clip.h"
#include "operators/math/scale.h"

namespace scull::core {
namespace {

// `at` is the input of a gated ramp, and the output of any other.
struct RampGradient {
  Ramp ramp;
  bool corners_pass;
  const float* at;
  const float* gradient;
  float* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const float x = at[index];
    if (ramp.gated) {
      const float line = ramp.slope * x + ramp.offset;
      out[index] = gradient[index] * (line <= ramp.low    ? ramp.low
                                      : line >= ramp.high ? ramp.high
                                                          : line + ramp.slope * x);
    } else {
      const bool passes = corners_pass ? x >= ramp.low && x <= ramp.high : x > ramp.low && x < ramp.high;
      out[index] = passes ? gradient[index] * ramp.slope : 0;
    }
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

Ramp OfDropout(const OpContext& ctx) {
  const auto& params = ctx.params<dropout::Params>();
  return {.slope = params.upscales ? 1 : 1 - params.probability};
}

template <Ramp (*RampOf)(const OpContext&)>
ElementOp DescribeRamp(const KernelContext& ctx) {
  return {.kind = ElementOp::kRamp, .ramp = RampOf(ctx)};
}

void RampGradientGpu(const KernelContext& ctx) {
  Launch(GpuOf(ctx), ctx.OutputShape(0).numel(),
         RampGradient{OfActivation(ctx), false, ctx.Input(unary::kPoint), ctx.Input(unary::kOutGrad), ctx.Output(0)});
}

void ClipGradientGpu(const KernelContext& ctx) {
  Launch(GpuOf(ctx), ctx.OutputShape(0).numel(),
         RampGradient{OfClip(ctx), ctx.params<clip::Params>().bounds_pass, ctx.Input(clip::kX),
                      ctx.Input(clip::kOutGrad), ctx.Output(0)});
}

bool HasFixedScale(const OpContext& ctx) {
  return !ctx.HasInput(scaling::kScaleTensor) && !ctx.HasInput(scaling::kBiasTensor);
}

bool HasFixedBounds(const OpContext& ctx) {
  return !ctx.HasInput(clip::kMin) && !ctx.HasInput(clip::kMax) && OfClip(ctx).low <= OfClip(ctx).high;
}

// Training draws Paddle's numbers one after another.
bool DrawsNothing(const OpContext& ctx) { return ctx.params<dropout::Params>().is_test; }

}  // namespace

void AddRampKernels(OpRegistry& registry) {
  AddGpuKernel(registry, {"relu", "relu6", "brelu", "hard_sigmoid", "hard_swish"},
               ElementKernel<DescribeRamp<OfActivation>>());
  AddGpuKernel(registry, {"relu_grad", "relu6_grad", "brelu_grad", "hard_sigmoid_grad", "hard_swish_grad"},
               {.run = RampGradientGpu});
  AddGpuKernel(registry, {"scale"}, ElementKernel<DescribeRamp<OfScale>>(HasFixedScale));
  AddGpuKernel(registry, {"clip"}, ElementKernel<DescribeRamp<OfClip>>(HasFixedBounds));
  AddGpuKernel(registry, {"clip_grad"}, {.run = ClipGradientGpu, .accepts = HasFixedBounds});
  AddGpuKernel(registry, {"dropout"}, ElementKernel<DescribeRamp<OfDropout>>(DrawsNothing));
}

}  // namespace scull::core
