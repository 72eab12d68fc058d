#include "operators/cuda/copies.h"
#include "operators/cuda/cuda_kernels.h"
#include "platform/profiler/event.h"

namespace scull::core {
namespace transfer {
namespace {

void UploadGpu(const KernelContext& ctx) {
  ctx.device().Upload(ctx.Output<void>(0), ctx.Input<void>(0), ctx.InputType(0).bytes());
}

void DownloadGpu(const KernelContext& ctx) {
  ctx.device().Download(ctx.Output<void>(0), ctx.Input<void>(0), ctx.InputType(0).bytes());
}

void FetchGpu(const KernelContext& ctx) {
  const TensorType& type = ctx.InputType(0);
  const bool is_plain = type.layout == Layout::kPlain;
  const DeviceScratch<char> plain(GpuOf(ctx), is_plain ? 0 : static_cast<int64_t>(type.bytes()));
  if (!is_plain) Move(GpuOf(ctx), type, ctx.Input<void>(0), ctx.OutputType(0), plain.data());
  static const profiler::NameId kDownload = profiler::Intern(kDownloadEventName);
  const profiler::Event event(kDownload);
  ctx.device().Download(ctx.Output<void>(0), is_plain ? ctx.Input<char>(0) : plain.data(), type.bytes());
}

void TransferLayoutGpu(const KernelContext& ctx) {
  Move(GpuOf(ctx), ctx.InputType(0), ctx.Input<void>(0), ctx.OutputType(0), ctx.Output<void>(0));
}

void ViewGpu(const KernelContext& ctx) {
  GpuOf(ctx).Copy(ctx.Output<void>(0), ctx.Input<void>(0), ctx.InputType(0).bytes());
}

}  // namespace
}  // namespace transfer

void AddTransferKernels(OpRegistry& registry) {
  using namespace transfer;
  AddGpuKernel(registry, {"feed"}, {.dtype = kEveryType, .run = UploadGpu});
  AddGpuKernel(registry, {"download"}, {.dtype = kEveryType, .run = DownloadGpu});
  AddGpuKernel(registry, {"fetch"}, {.dtype = kEveryType, .run = FetchGpu});
  AddGpuKernel(registry, {"transfer_layout"}, {.dtype = kEveryType, .run = TransferLayoutGpu});
  for (const auto& [type, op] : registry.ops()) {
    if (op.is_view) AddGpuKernel(registry, {type.c_str()}, {.dtype = kEveryType, .run = ViewGpu});
  }
}

}  // namespace scull::core
