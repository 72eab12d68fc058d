#include "operators/control/all_reduce.h"
#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/launch.h"

namespace scull::core {
namespace {

using namespace all_reduce;

void SeedGpu(const KernelContext& ctx) {
  const auto seed = static_cast<float>(WeightedSeed(ctx));
  ctx.device().Upload(ctx.Output(0), &seed, sizeof(seed));
}

void BeginGpu(const KernelContext& ctx) {
  Pack(ctx, [&](void* to, const void* from, size_t bytes) { GpuOf(ctx).Copy(to, from, bytes); });
  ReplicaOf(ctx).BeginSumOn(ctx.device(), ctx.Output(0), ctx.OutputShape(0).numel());
}

void WaitGpu(const KernelContext& ctx) {
  ReplicaOf(ctx).AwaitSumsOnDevice();
  Unpack(ctx, [&](void* to, const void* from, size_t bytes) { GpuOf(ctx).Copy(to, from, bytes); });
}

}  // namespace

void AddAllReduceKernels(OpRegistry& registry) {
  AddGpuKernel(registry, {"scale_loss_grad"}, {.dtype = kEveryType, .run = SeedGpu, .accepts = GivesFloats});
  AddGpuKernel(registry, {"all_reduce"}, {.run = BeginGpu});
  AddGpuKernel(registry, {"all_reduce_wait"}, {.run = WaitGpu});
}

}  // namespace scull::core
