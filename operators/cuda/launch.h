// A CUDA kernel here is a struct whose call operator takes an index. The .cu files also compile as plain C++, and the
// simulated device of the tests then runs those same bodies on the host.
#pragma once

#include <type_traits>

#include "framework/op_context.h"
#include "framework/op_registry.h"
#include "platform/cuda/cuda_device.h"
#include "platform/host_device.h"

namespace scull::core {

#if defined(__CUDACC__)
template <typename Body>
__global__ void ForEachIndex(const __grid_constant__ Body body, int64_t count) {
  const int64_t stride = int64_t{gridDim.x} * blockDim.x;
  for (int64_t index = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; index < count; index += stride) body(index);
}
#endif

template <typename Body>
void Launch(CudaDevice& gpu, int64_t count, const Body& body) {
  static_assert(std::is_trivially_copyable_v<Body>);
  const void* device_function = nullptr;
#if defined(__CUDACC__)
  device_function = reinterpret_cast<const void*>(&ForEachIndex<Body>);
#endif
  const auto call_on_host = [](const void* copy, int64_t index) { (*static_cast<const Body*>(copy))(index); };
  gpu.Launch({device_function, call_on_host, &body, sizeof(body), count});
}

inline CudaDevice& GpuOf(const KernelContext& ctx) { return static_cast<CudaDevice&>(ctx.device()); }

// For float32, unless `kernel` names another type or kEveryType.
inline void AddGpuKernel(OpRegistry& registry, std::initializer_list<const char*> types, Kernel kernel) {
  kernel.device = DeviceKind::kGpu;
  for (const char* type : types) registry.AddKernel(type, kernel);
}

inline constexpr std::optional<DataType> kEveryType;

inline bool GivesFloats(const OpContext& ctx) { return ctx.OutputType(0).dtype == DataType::kFloat32; }

}  // namespace scull::core
