#pragma once

#include <cmath>

#include "operators/cpu/pixel_loops.h"
#include "operators/window.h"

namespace scull::core {

inline constexpr int kBilinearTaps = 4;

// Of a pixel in a channels-last image, or kNoTap outside it. The coordinates are whole numbers, or NaN.
template <typename T>
int64_t PixelOffset(const ImageSize& image, T y, T x) {
  const bool inside = y >= 0 && x >= 0 && static_cast<double>(y) < static_cast<double>(image.height) &&
                      static_cast<double>(x) < static_cast<double>(image.width);
  return inside ? (static_cast<int64_t>(y) * image.width + static_cast<int64_t>(x)) * image.channels : kNoTap;
}

// The four pixels around a point, row by row, with weights that sum to `scale`.
template <typename T>
void SetBilinearTaps(const ImageSize& image, T y, T x, T scale, int64_t* offsets, T* weights) {
  const T top = std::floor(y);
  const T left = std::floor(x);
  for (int tap = 0; tap < kBilinearTaps; ++tap) {
    const int down = tap / 2;
    const int right = tap % 2;
    offsets[tap] = PixelOffset<T>(image, top + down, left + right);
    weights[tap] = scale * (down != 0 ? y - top : top + 1 - y) * (right != 0 ? x - left : left + 1 - x);
  }
}

}  // namespace scull::core
