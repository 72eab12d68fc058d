#include "operators/optimizer/sgd.h"

#include "framework/op_context.h"
#include "framework/op_registry.h"
#include "operators/cpu/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/optimizer/sgd.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {

void Descend(int64_t count, float rate, const float* param, const float* grad, float* out) {
  ForEachVector(count,
                [&](auto at) HWY_ATTR { at.Store(hn::NegMulAdd(Splat(rate), at.Load(grad), at.Load(param)), out); });
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(Descend);

namespace {

using namespace sgd;

void InferShape(ShapeContext& ctx) {
  ctx.RequireElements(kGrad, ctx.InputShape(kParam).numel());
  ctx.RequireElements(kLearningRate, 1);
  InferSameShape(ctx);
}

void SgdCpu(const KernelContext& ctx) {
  const float rate = *ctx.Input(kLearningRate);
  ParallelForElements(ctx.team(), ctx.InputShape(kParam).numel(), kStreamedElementNs, [&](int64_t begin, int64_t end) {
    HWY_DYNAMIC_DISPATCH(Descend)
    (end - begin, rate, ctx.Input(kParam) + begin, ctx.Input(kGrad) + begin, ctx.Output(0) + begin);
  });
}

}  // namespace

void AddSgdOp(OpRegistry& registry) {
  registry.Add({.type = "sgd",
                .doc = "Param - LearningRate * Grad.",
                .inputs = {"Param", "Grad", "LearningRate"},
                .outputs = {"ParamOut"},
                .infer_shape = InferShape,
                .flops = [](const OpContext& ctx) { return 2 * ctx.InputShape(kParam).numel(); },
                .in_place = {{kParam, 0}},
                .kernels = {{.run = SgdCpu}}});
}

}  // namespace scull::core
#endif
