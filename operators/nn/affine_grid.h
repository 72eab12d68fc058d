#pragma once

#include <algorithm>
#include <cstdint>

namespace scull::core::affine_grid {

inline constexpr int kThetaSize = 6;

struct Params {
  int64_t height;
  int64_t width;
  bool align_corners;

  // The place of a pixel's centre, where the image runs from -1 to 1.
  template <typename T>
  constexpr T Coordinate(int64_t index, int64_t size) const {
    if (!align_corners) return static_cast<T>(2 * index + 1) / static_cast<T>(size) - 1;
    return static_cast<T>(index) * (2 / static_cast<T>(std::max<int64_t>(size - 1, 1))) - 1;
  }
};

}  // namespace scull::core::affine_grid
