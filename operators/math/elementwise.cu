#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/engines.h"
#include "operators/math/elementwise.h"

namespace scull::core {
namespace {

using namespace elementwise;

template <bool Multiplies>
struct Binary {
  BroadcastIndex loop;
  const float* x;
  const float* y;
  float* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const BroadcastIndex::Offsets at = loop.At(index);
    out[index] = Multiplies ? x[at.x] * y[at.y] : x[at.x] + y[at.y];
  }
};

template <bool Multiplies>
void BinaryGpu(const KernelContext& ctx) {
  Require(ctx.InputType(kX).form == Form::kDense, "X is a sparse gradient; run it with --device=cpu");
  Launch(GpuOf(ctx), ctx.OutputShape(0).numel(),
         Binary<Multiplies>{BroadcastIndex(ctx.plan<Broadcast>()), ctx.Input(kX), ctx.Input(kY), ctx.Output(0)});
}

void AddGradGpu(const KernelContext& ctx) {
  for (const int slot : {kY, kX}) {
    if (ctx.HasOutput(slot))
      ReduceSum(GpuOf(ctx), ctx.plan<GradientPlan>().sums[slot], 1, ctx.Input(kOutGrad), ctx.Output(slot));
  }
}

}  // namespace

void AddElementwiseKernels(OpRegistry& registry) {
  registry.AddKernel("elementwise_add", OnGpu(BinaryGpu<false>));
  registry.AddKernel("elementwise_mul", OnGpu(BinaryGpu<true>));
  registry.AddKernel("elementwise_add_grad", OnGpu(AddGradGpu));
}

}  // namespace scull::core
