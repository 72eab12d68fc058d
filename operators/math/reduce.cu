#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/engines.h"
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

void MeanGpu(const KernelContext& ctx) {
  const auto& plan = ctx.plan<Plan>();
  ReduceSum(GpuOf(ctx), plan.reduction, 1.0F / plan.count, ctx.Input(kX), ctx.Output(0));
}

void MeanGradGpu(const KernelContext& ctx) {
  const auto& plan = ctx.plan<Plan>();
  Launch(GpuOf(ctx), ctx.OutputShape(0).numel(),
         Spread{BroadcastIndex(plan.spread), 1.0F / plan.count, ctx.Input(kOutGrad), ctx.Output(0)});
}

}  // namespace

void AddMeanKernels(OpRegistry& registry) {
  for (const std::string type : {"mean", "reduce_mean"}) {
    registry.AddKernel(type, OnGpu(MeanGpu));
    registry.AddKernel(type + "_grad", OnGpu(MeanGradGpu));
  }
}

}  // namespace scull::core
