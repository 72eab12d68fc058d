#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/reductions.h"
#include "operators/math/reduce.h"

namespace scull::core {
namespace {

using namespace reduce;

struct Spread {
  BroadcastIndex loop;
  float scale;
  const float* gradient;
  float* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const { out[index] = gradient[loop.At(index).x] * scale; }
};

template <bool kIsMean>
float ScaleOf(const Plan& plan) {
  return kIsMean ? 1 / static_cast<float>(plan.count) : 1;
}

template <bool kIsMean>
void SumGpu(const KernelContext& ctx) {
  const auto& plan = ctx.plan<Plan>();
  ReduceSum(GpuOf(ctx), plan.reduction, ScaleOf<kIsMean>(plan), ctx.Input(kX), ctx.Output(0));
}

template <bool kIsMean>
void SumGradientGpu(const KernelContext& ctx) {
  const auto& plan = ctx.plan<Plan>();
  Launch(GpuOf(ctx), ctx.OutputShape(0).numel(),
         Spread{BroadcastIndex(plan.spread), ScaleOf<kIsMean>(plan), ctx.Input(kOutGrad), ctx.Output(0)});
}

bool TakesFloats(const OpContext& ctx) { return ctx.InputType(kOutGrad).dtype == DataType::kFloat32; }

}  // namespace

void AddReduceKernels(OpRegistry& registry) {
  AddGpuKernel(registry, {"mean", "reduce_mean"}, {.run = SumGpu<true>, .accepts = GivesFloats});
  AddGpuKernel(registry, {"mean_grad", "reduce_mean_grad"}, {.run = SumGradientGpu<true>});
  AddGpuKernel(registry, {"reduce_sum"}, {.run = SumGpu<false>, .accepts = GivesFloats});
  AddGpuKernel(registry, {"reduce_sum_grad"}, {.run = SumGradientGpu<false>, .accepts = TakesFloats});
}

}  // namespace scull::core
