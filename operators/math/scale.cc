#include "framework/op_context.h"
#include "framework/op_registry.h"
#include "operators/cpu/elementwise.h"
#include "operators/cpu/parallel.h"

namespace scull::core {
namespace {

enum { kX, kScaleTensor };

struct Params {
  float scale;
  float bias;
  bool bias_after_scale;
};

std::any Parse(const Attributes& attrs) {
  return Params{attrs.Float("scale", 1), attrs.Float("bias", 0), attrs.Bool("bias_after_scale", true)};
}

void InferShape(ShapeContext& ctx) {
  ctx.RequireElements(kScaleTensor, 1);
  InferSameShape(ctx);
}

void ScaleCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  const float scale = ctx.HasInput(kScaleTensor) ? *ctx.Input(kScaleTensor) : params.scale;
  const Ramp ramp{.slope = scale, .offset = params.bias_after_scale ? params.bias : scale * params.bias};
  ParallelForElements(ctx.team(), ctx.OutputShape(0).numel(), kStreamedElementNs, [&](int64_t begin, int64_t end) {
    ApplyRamp(ramp, end - begin, ctx.Input(kX) + begin, ctx.Output(0) + begin);
  });
}

}  // namespace

void AddScaleOp(OpRegistry& registry) {
  registry.Add({.type = "scale",
                .doc = "scale * X + bias, or scale * (X + bias).",
                .inputs = {{"X", kImage}, {"ScaleTensor", kOptional}},
                .outputs = {{"Out", kImage}},
                .parse = Parse,
                .infer_shape = InferShape,
                .in_place = {{kX, 0}},
                .kernels = {{.run = ScaleCpu}}});
}

}  // namespace scull::core
