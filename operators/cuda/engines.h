// The loops that the GPU's ops share.
#pragma once

#include <cmath>
#include <span>

#include "framework/ramp.h"
#include "operators/broadcast.h"
#include "operators/cuda/launch.h"

namespace scull::core {

class CopyPlan;

// A Broadcast in a form that a kernel can hold.
class BroadcastIndex {
 public:
  struct Offsets {
    int64_t x = 0;
    int64_t y = 0;
  };

  BroadcastIndex() = default;
  explicit BroadcastIndex(const Broadcast& loop) : rank_(loop.sizes.rank()) {
    for (int axis = 0; axis < rank_; ++axis)
      axes_[axis] = {loop.sizes[axis], loop.x_strides[axis], loop.y_strides[axis]};
  }

  SCULL_HOST_DEVICE Offsets At(int64_t index) const {
    Offsets offsets;
    for (int axis = rank_ - 1; axis >= 0; index /= axes_[axis--].size) {
      offsets.x += index % axes_[axis].size * axes_[axis].x_stride;
      offsets.y += index % axes_[axis].size * axes_[axis].y_stride;
    }
    return offsets;
  }

 private:
  struct Axis {
    int64_t size;
    int64_t x_stride;
    int64_t y_stride;
  };

  int rank_ = 0;
  Axis axes_[kMaxRank] = {};
};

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
  DeviceScratch(CudaDevice& gpu, int64_t count) : memory_(count > 0 ? gpu.Scratch(count * sizeof(T)) : Memory()) {}
  // An upload keeps the step from being replayed.
  DeviceScratch(CudaDevice& gpu, std::span<const T> host) : DeviceScratch(gpu, std::ssize(host)) {
    gpu.Upload(data(), host.data(), host.size_bytes());
  }

  T* data() const { return memory_.data<T>(); }

 private:
  Memory memory_;
};

SCULL_HOST_DEVICE inline float Sigmoid(float x) { return 1 / (1 + expf(-x)); }

SCULL_HOST_DEVICE inline float RampAt(const Ramp& ramp, float x) {
  const float line = ramp.slope * x + ramp.offset;
  const float clamped = line < ramp.low ? ramp.low : line > ramp.high ? ramp.high : line;  // Lets a NaN through.
  return ramp.gated ? x * clamped + ramp.shift : clamped;
}

// What the fusing passes add to a product or a convolution, in this order. Any pointer may be null.
struct Epilogue {
  int64_t channels = 1;  // The innermost axis.
  const float* scales = nullptr;
  const float* biases = nullptr;
  const float* residual = nullptr;
  Ramp ramp;
  const float* last_scale = nullptr;  // These two are one number each.
  const float* last_shift = nullptr;
};

// Calls produce(memory), and leaves in `out` the epilogue of what that wrote. The residual may lie in `out`.
void ProduceWithEpilogue(CudaDevice& gpu, int64_t count, const Epilogue& epilogue, float* out,
                         FunctionRef<void(float*)> produce);

// out[m, n] = a[m, k] * b[k, n], row-major, where either may be stored as its transpose.
struct MatrixProduct {
  int64_t m;
  int64_t n;
  int64_t k;
  const float* a;
  bool a_transposed;
  const float* b;
  bool b_transposed;
  float alpha = 1;
  int64_t batch = 1;
  int64_t a_stride = 0;
  int64_t b_stride = 0;
};
void Multiply(CudaDevice& gpu, const MatrixProduct& product, float* out);

// `bits` has one element in its first bytes.
void Fill(CudaDevice& gpu, int64_t count, size_t element_bytes, uint64_t bits, void* out);
void Move(CudaDevice& gpu, const CopyPlan& plan, const void* from, void* to);
// Between two layouts of one shape.
void Move(CudaDevice& gpu, const TensorType& from_type, const void* from, const TensorType& to_type, void* to);

// Throws if a library's int cannot hold it.
int Narrow(int64_t size);

}  // namespace scull::core
