#pragma once

#include "framework/core/shape.h"

namespace scull::core {

// Paddle floors x - max(x) here, so a masked class gets 1.6e-28 and a loss stops at about 64.
inline constexpr float kSoftmaxFloor = -64;

// A tensor as [outer, classes, inner].
struct SoftmaxShape {
  static SoftmaxShape Along(const Shape& shape, int axis) {
    return {shape.Product(0, axis), shape[axis], shape.Product(axis + 1, shape.rank())};
  }

  int64_t outer;
  int64_t classes;
  int64_t inner;
};

}  // namespace scull::core
