// A Broadcast in a form that a kernel can hold.
#pragma once

#include "operators/broadcast.h"
#include "operators/cuda/packs.h"

namespace scull::core {

class BroadcastIndex {
 public:
  struct Offsets {
    int64_t x = 0;
    int64_t y = 0;
  };

  BroadcastIndex() = default;
  explicit BroadcastIndex(const Broadcast& loop) {
    const int first = loop.sizes.rank() == 2 && loop.sizes[0] == 1 ? 1 : 0;
    for (int axis = loop.sizes.rank() - 1; axis >= first; --axis)
      axes_[rank_++] = {loop.sizes[axis], {loop.x_strides[axis], loop.y_strides[axis]}};
  }

  SCULL_HOST_DEVICE Offsets At(int64_t index) const {
    Offsets offsets;
    int axis = 0;
    SCULL_KEEP_LOOP
    for (; axis < rank_ - 1; ++axis) {
      const auto [rest, position] = axes_[axis].size.Split(index);
      offsets = {offsets.x + position * axes_[axis].strides.x, offsets.y + position * axes_[axis].strides.y};
      index = rest;
    }
    return {offsets.x + index * axes_[axis].strides.x, offsets.y + index * axes_[axis].strides.y};
  }

  // Whether each quad of the output lies on one quad, or on one element, of each operand.
  bool AllowsQuads() const {
    const Offsets step = axes_[0].strides;
    bool allows = (rank_ == 1 || axes_[0].size.size() % kQuad == 0) && step.x <= 1 && step.y <= 1;
    for (int axis = 1; axis < rank_; ++axis)
      allows &= axes_[axis].strides.x * step.x % kQuad == 0 && axes_[axis].strides.y * step.y % kQuad == 0;
    return allows;
  }

  template <int N>
  SCULL_HOST_DEVICE Pack<N> LoadX(const float* x, Offsets at) const {
    return axes_[0].strides.x == 0 ? Pack<N>::Splat(x[at.x]) : Pack<N>::Load(x + at.x);
  }
  template <int N>
  SCULL_HOST_DEVICE Pack<N> LoadY(const float* y, Offsets at) const {
    return axes_[0].strides.y == 0 ? Pack<N>::Splat(y[at.y]) : Pack<N>::Load(y + at.y);
  }

 private:
  struct Axis {
    Divider size;
    Offsets strides;
  };

  int rank_ = 0;
  Axis axes_[kMaxRank] = {};  // The innermost first.
};

}  // namespace scull::core
