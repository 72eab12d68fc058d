#include "framework/op/gpu_plugin.h"
#include "operators/cuda/cuda_kernels.h"
#include "platform/cuda/cuda_device.h"
#include "platform/cuda/nvidia/nvidia_api.h"
#include "platform/limits.h"

extern "C" [[gnu::visibility("default")]] const scull::core::GpuPlugin* ScullGpuPlugin() {
  using namespace scull::core;
  static const GpuPlugin kPlugin = {.add_kernels = AddCudaKernels,
                                    .count_devices = CountNvidiaGpus,
                                    .open_device = [](int ordinal) -> std::shared_ptr<Device> {
                                      return std::make_shared<CudaDevice>(
                                          OpenNvidiaGpu(ordinal),
                                          std::chrono::seconds(LimitOf(Limit::kRankWaitSeconds)));
                                    }};
  return &kPlugin;
}
