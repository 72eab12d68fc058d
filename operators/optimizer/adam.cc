#include "operators/optimizer/adam.h"

#include "framework/op_registry.h"
#include "operators/cpu/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/optimizer/adam.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {

void AdamElements(const KernelContext& ctx, adam::Coefficients step, int64_t begin, int64_t end) {
  using namespace adam;
  const float* grad = ctx.Input(kGrad) + begin;
  const float* param = ctx.Input(kParam) + begin;
  const float* moment1 = ctx.Input(kMoment1) + begin;
  const float* moment2 = ctx.Input(kMoment2) + begin;
  float* param_out = ctx.Output(kParam) + begin;
  float* moment1_out = ctx.Output(kMoment1) + begin;
  float* moment2_out = ctx.Output(kMoment2) + begin;
  ForEachVector(end - begin, [&](auto at) HWY_ATTR {
    const Vec g = at.Load(grad);
    const Vec m1 = hn::MulAdd(Splat(step.beta1), at.Load(moment1), hn::Mul(Splat(1 - step.beta1), g));
    const Vec m2 = hn::MulAdd(Splat(step.beta2), at.Load(moment2), hn::Mul(Splat(1 - step.beta2), hn::Mul(g, g)));
    const Vec change = hn::Div(m1, hn::Add(hn::Sqrt(m2), Splat(step.epsilon)));
    at.Store(hn::NegMulAdd(Splat(step.rate), change, at.Load(param)), param_out);
    at.Store(m1, moment1_out);
    at.Store(m2, moment2_out);
  });
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(AdamElements);

namespace {

using namespace adam;

void Resolve(OpDesc& op, Release release) {
  op.attrs.Set("scull.corrects_epsilon", int64_t{release == Release::k1_8 ? 0 : 1});
  if (!op.attrs.Bool("use_global_beta_pow", false)) return;
  op.outputs.erase("Beta1PowOut");  // Other ops advance them.
  op.outputs.erase("Beta2PowOut");
}

std::any Parse(const Attributes& attrs) {
  Require(!attrs.Bool("amsgrad", false), "amsgrad is not supported");
  return Params{attrs.Float("beta1", 0.9F), attrs.Float("beta2", 0.999F), attrs.Float("epsilon", 1e-8F),
                attrs.Bool("scull.corrects_epsilon", true)};
}

void InferShape(ShapeContext& ctx) {
  for (const int slot : {kGrad, kMoment1, kMoment2}) ctx.RequireElements(slot, ctx.InputShape(kParam).numel());
  for (const int slot : {kBeta1Pow, kBeta2Pow, kLearningRate, kBeta1, kBeta2, kEpsilon}) ctx.RequireElements(slot, 1);
  for (const int slot : {kParam, kMoment1, kMoment2, kBeta1Pow, kBeta2Pow}) ctx.SetOutput(slot, ctx.InputShape(slot));
}

void AdamCpu(const KernelContext& ctx) {
  const Scalars scalars(ctx);
  const Coefficients step = scalars.Read();
  ParallelForElements(ctx.team(), ctx.InputShape(kParam).numel(), 3 * kStreamedElementNs,
                      [&](int64_t begin, int64_t end) {
                        HWY_DYNAMIC_DISPATCH(AdamElements)
                        (ctx, step, begin, end);
                      });
  scalars.AdvancePowers();
}

}  // namespace

void AddAdamOp(OpRegistry& registry) {
  registry.Add(
      {.type = "adam",
       .doc = "One step of Adam on a dense gradient.",
       .inputs = {"Param",
                  "Moment1",
                  "Moment2",
                  "Beta1Pow",
                  "Beta2Pow",
                  "Grad",
                  "LearningRate",
                  {"Beta1Tensor", kOptional},
                  {"Beta2Tensor", kOptional},
                  {"EpsilonTensor", kOptional}},
       .outputs = {"ParamOut", "Moment1Out", "Moment2Out", {"Beta1PowOut", kOptional}, {"Beta2PowOut", kOptional}},
       .resolve = Resolve,
       .parse = Parse,
       .infer_shape = InferShape,
       .flops = [](const OpContext& ctx) { return 12 * ctx.InputShape(kParam).numel(); },
       .in_place = {{kParam, kParam},
                    {kMoment1, kMoment1},
                    {kMoment2, kMoment2},
                    {kBeta1Pow, kBeta1Pow},
                    {kBeta2Pow, kBeta2Pow}},
       .kernels = {{.run = AdamCpu}}});
}

}  // namespace scull::core
#endif
