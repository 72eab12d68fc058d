#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/launch.h"
#include "platform/profiler/event.h"

namespace scull::core {
namespace {

void FeedGpu(const KernelContext& ctx) {
  ctx.device().Upload(ctx.Output<void>(0), ctx.Input<void>(0), ctx.InputType(0).bytes());
}

void FetchGpu(const KernelContext& ctx) {
  static const profiler::NameId kDownload = profiler::Intern(kDownloadEventName);
  const profiler::Event event(kDownload);
  ctx.device().Download(ctx.Output<void>(0), ctx.Input<void>(0), ctx.InputType(0).bytes());
}

void CopyGpu(const KernelContext& ctx) {
  GpuOf(ctx).Copy(ctx.Output<void>(0), ctx.Input<void>(0), ctx.InputType(0).bytes());
}

}  // namespace

void AddTransferKernels(OpRegistry& registry) {
  registry.AddKernel("feed", OnGpu(FeedGpu, std::nullopt));
  registry.AddKernel("fetch", OnGpu(FetchGpu, std::nullopt));
  for (const char* view : {"assign", "reshape2"}) registry.AddKernel(view, OnGpu(CopyGpu, std::nullopt));
}

}  // namespace scull::core
