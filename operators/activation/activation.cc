#include "framework/op_context.h"
#include "framework/op_registry.h"
#include "operators/cpu/elementwise.h"
#include "operators/cpu/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/activation/activation.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {

void Sigmoid(int64_t count, const float* in, float* out) {
  ForEachVector(
      count, [&](auto at) HWY_ATTR { at.Store(hn::Div(Splat(1), hn::Add(Splat(1), Exp(hn::Neg(at.Load(in))))), out); });
}

void ReluGrad(int64_t count, const float* y, const float* y_grad, float* x_grad) {
  ForEachVector(count, [&](auto at) HWY_ATTR {
    at.Store(hn::IfThenElseZero(hn::Gt(at.Load(y), Splat(0)), at.Load(y_grad)), x_grad);
  });
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(Sigmoid);
HWY_EXPORT(ReluGrad);

namespace {

void RampCpu(const KernelContext& ctx) {
  ParallelForElements(ctx.team(), ctx.OutputShape(0).numel(), kStreamedElementNs, [&](int64_t begin, int64_t end) {
    ApplyRamp(ctx.params<Ramp>(), end - begin, ctx.Input(0) + begin, ctx.Output(0) + begin);
  });
}

void SigmoidCpu(const KernelContext& ctx) {
  ParallelForElements(ctx.team(), ctx.OutputShape(0).numel(), kExponentialNs, [&](int64_t begin, int64_t end) {
    HWY_DYNAMIC_DISPATCH(Sigmoid)(end - begin, ctx.Input(0) + begin, ctx.Output(0) + begin);
  });
}

void ReluGradCpu(const KernelContext& ctx) {
  ParallelForElements(ctx.team(), ctx.OutputShape(0).numel(), kStreamedElementNs, [&](int64_t begin, int64_t end) {
    HWY_DYNAMIC_DISPATCH(ReluGrad)(end - begin, ctx.Input(0) + begin, ctx.Input(1) + begin, ctx.Output(0) + begin);
  });
}

// Later releases ignore these attributes of relu6 and hard_swish.
void ResolveConstants(OpDesc& op, Release release) {
  if (release == Release::k1_8) return;
  op.attrs.Set("threshold", 6.0);
  op.attrs.Set("scale", 6.0);
  op.attrs.Set("offset", 3.0);
}

std::any ParseRelu(const Attributes& /*attrs*/) { return Ramp{.low = 0}; }
std::any ParseRelu6(const Attributes& attrs) { return Ramp{.low = 0, .high = attrs.Float("threshold", 6)}; }
std::any ParseHardSigmoid(const Attributes& attrs) {
  return Ramp{attrs.Float("slope", 0.2F), attrs.Float("offset", 0.5F), 0, 1};
}

std::any ParseHardSwish(const Attributes& attrs) {
  const float scale = attrs.Float("scale", 6);
  Require(scale > 0, "the attribute scale is {}; it must be positive", scale);
  return Ramp{1 / scale, attrs.Float("offset", 3) / scale, 0, attrs.Float("threshold", 6) / scale, /*gated=*/true};
}

// An op whose params are a Ramp can be fused into the convolution before it.
OpDef Activation(const char* type, const char* doc, std::any (*parse)(const Attributes&),
                 void (*resolve)(OpDesc&, Release) = nullptr) {
  return {.type = type,
          .doc = doc,
          .inputs = {{"X", kImage}},
          .outputs = {{"Out", kImage}},
          .resolve = resolve,
          .parse = parse,
          .infer_shape = InferSameShape,
          .in_place = {{0, 0}},
          .kernels = {{.run = RampCpu}}};
}

void InferGradShape(ShapeContext& ctx) {
  ctx.RequireShape(1, ctx.InputShape(0));
  InferSameShape(ctx);
}

}  // namespace

void AddActivationOps(OpRegistry& registry) {
  OpDef relu = Activation("relu", "max(X, 0).", ParseRelu);
  relu.gradient = "relu_grad";
  registry.Add(std::move(relu));
  registry.Add(Activation("relu6", "X clamped to [0, 6].", ParseRelu6, ResolveConstants));
  registry.Add(Activation("hard_sigmoid", "slope * X + offset, clamped to [0, 1].", ParseHardSigmoid));
  registry.Add(Activation("hard_swish", "X * relu6(X + 3) / 6.", ParseHardSwish, ResolveConstants));

  OpDef sigmoid = Activation("sigmoid", "1 / (1 + exp(-X)).", nullptr);
  sigmoid.kernels = {{.run = SigmoidCpu}};
  registry.Add(std::move(sigmoid));

  registry.Add({.type = "relu_grad",
                .doc = "The gradient of relu, which is 0 at 0.",
                .inputs = {{"Out", kImage}, {"Out@GRAD", kImage}},
                .outputs = {{"X@GRAD", kImage}},
                .infer_shape = InferGradShape,
                .in_place = {{1, 0}},
                .kernels = {{.run = ReluGradCpu}}});
}

}  // namespace scull::core
#endif
