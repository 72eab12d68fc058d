// What every file of GPU ops needs: to launch kernels, to find its operands, and to register.
#pragma once

#include <span>

#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "platform/cuda/divider.h"
#include "platform/cuda/kernel.h"

namespace scull::core {

inline CudaDevice& GpuOf(const KernelContext& ctx) { return static_cast<CudaDevice&>(ctx.device()); }

// For float32, unless `kernel` names another type or kEveryType.
inline void AddGpuKernel(OpRegistry& registry, std::initializer_list<const char*> types, Kernel kernel) {
  kernel.device = DeviceKind::kGpu;
  for (const char* type : types) registry.AddKernel(type, kernel);
}

inline constexpr std::optional<DataType> kEveryType;

// Throws if a library's int cannot hold it.
inline int Narrow(int64_t size) {
  Require(size <= INT32_MAX, "a size is {}, and NVIDIA's libraries stop at 2^31; use a smaller batch", size);
  return static_cast<int>(size);
}

// An input of int32 or int64.
class DeviceIntegers {
 public:
  DeviceIntegers() = default;
  DeviceIntegers(const KernelContext& ctx, int slot)
      : data_(ctx.Input<void>(slot)), is_wide_(ctx.HasInput(slot) && ctx.InputType(slot).dtype == DataType::kInt64) {}

  SCULL_HOST_DEVICE bool is_given() const { return data_ != nullptr; }
  SCULL_HOST_DEVICE int64_t operator[](int64_t index) const {
    return is_wide_ ? static_cast<const int64_t*>(data_)[index] : static_cast<const int32_t*>(data_)[index];
  }

 private:
  const void* data_ = nullptr;
  bool is_wide_ = false;
};

// Temporary elements, for work on the stream in use.
template <typename T = float>
class DeviceScratch {
 public:
  DeviceScratch(CudaDevice& gpu, int64_t count) : memory_(gpu.Scratch(count * sizeof(T))) {}
  // An upload keeps the step from being replayed.
  DeviceScratch(CudaDevice& gpu, std::span<const T> host) : DeviceScratch(gpu, std::ssize(host)) {
    gpu.Upload(data(), host.data(), host.size_bytes());
  }

  T* data() const { return memory_.data<T>(); }

 private:
  Memory memory_;
};

}  // namespace scull::core
