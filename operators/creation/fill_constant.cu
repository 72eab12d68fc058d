#include "operators/creation/fill_constant.h"
#include "operators/cuda/copies.h"
#include "operators/cuda/cuda_kernels.h"

namespace scull::core {
namespace fill_constant {
namespace {

void FillWith(const KernelContext& ctx, uint64_t bits) {
  Fill(GpuOf(ctx), ctx.OutputShape(0).numel(), SizeOf(ctx.OutputType(0).dtype), bits, ctx.Output<void>(0));
}

void FillGpu(const KernelContext& ctx) { FillWith(ctx, ctx.params<Params>().value_bits); }
void FillLikeGpu(const KernelContext& ctx) { FillWith(ctx, ctx.plan<uint64_t>()); }
bool HasFixedValue(const OpContext& ctx) { return !ctx.HasInput(kValueTensor); }

}  // namespace
}  // namespace fill_constant

void AddFillKernels(OpRegistry& registry) {
  using namespace fill_constant;
  AddGpuKernel(registry, {"fill_constant"}, {.dtype = kEveryType, .run = FillGpu, .accepts = HasFixedValue});
  AddGpuKernel(registry, {"empty", "fill_constant_batch_size_like"}, {.dtype = kEveryType, .run = FillGpu});
  AddGpuKernel(registry, {"fill_any_like", "fill_zeros_like"}, {.dtype = kEveryType, .run = FillLikeGpu});
}

}  // namespace scull::core
