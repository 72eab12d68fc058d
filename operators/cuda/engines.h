// The loops that the GPU's ops share.
#pragma once

#include "operators/broadcast.h"
#include "operators/cuda/launch.h"

namespace scull::core {

// A Broadcast in a form that a kernel can hold.
class BroadcastIndex {
 public:
  struct Offsets {
    int64_t x = 0;
    int64_t y = 0;
  };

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

  int rank_;
  Axis axes_[kMaxRank] = {};
};

// Without atomics, so results repeat. `out` may be `in` only if nothing is summed.
void ReduceSum(CudaDevice& gpu, const Reduction& reduction, float scale, const float* in, float* out);

}  // namespace scull::core
