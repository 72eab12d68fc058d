#include "operators/control/all_reduce.h"
#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/launch.h"

namespace scull::core {
namespace all_reduce {
namespace {

void SeedGpu(const KernelContext& ctx) {
  const auto seed = static_cast<float>(WeightedSeed(ctx));
  ctx.device().Upload(ctx.Output(0), &seed, sizeof(seed));
}

void BeginGpu(const KernelContext& ctx) {
  std::vector<DeviceCopy> copies;
  Pack(ctx, [&](void* to, const void* from, size_t bytes) { copies.push_back({to, from, bytes}); });
  ctx.device().CopyAll(copies);
  ReplicaOf(ctx).BeginSumOn(ctx.device(), ctx.Output(0), ctx.OutputShape(0).numel());
}

void WaitGpu(const KernelContext& ctx) {
  ReplicaOf(ctx).AwaitSumsOnDevice();
  std::vector<DeviceCopy> copies;
  Unpack(ctx, [&](void* to, const void* from, size_t bytes) { copies.push_back({to, from, bytes}); });
  ctx.device().CopyAll(copies);
  // Only a wait shows whether a kernel met bad data, and then no replica may use the sums.
  ctx.device().Synchronize();
  ReplicaOf(ctx).AllGather("");
}

}  // namespace
}  // namespace all_reduce

void AddAllReduceKernels(OpRegistry& registry) {
  using namespace all_reduce;
  AddGpuKernel(registry, {"scale_loss_grad"},
               {.dtype = kEveryType, .output_dtype = DataType::kFloat32, .run = SeedGpu});
  AddGpuKernel(registry, {"all_reduce"}, {.run = BeginGpu});
  AddGpuKernel(registry, {"all_reduce_wait"}, {.run = WaitGpu});
}

}  // namespace scull::core
