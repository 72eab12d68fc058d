#pragma once

#include <cmath>

#include "operators/cpu/pixel_loops.h"
#include "operators/window.h"
#include "platform/host_device.h"

namespace scull::core {

inline constexpr int kBilinearTaps = 4;

// Baseline x86 has no instruction for it, and truncation does for all but a few points.
template <typename T>
SCULL_HOST_DEVICE T Floor(T at) {
  return at >= 0 && at < T{1 << 30} ? static_cast<T>(static_cast<int32_t>(at)) : std::floor(at);
}

// Of a pixel in a channels-last image, or kNoTap outside it. The coordinates are whole numbers, or NaN.
template <typename T>
SCULL_HOST_DEVICE int64_t PixelOffset(const ImageSize& image, T y, T x) {
  const bool inside = y >= 0 && x >= 0 && static_cast<double>(y) < static_cast<double>(image.height) &&
                      static_cast<double>(x) < static_cast<double>(image.width);
  return inside ? (static_cast<int64_t>(y) * image.width + static_cast<int64_t>(x)) * image.channels : kNoTap;
}

// The four pixels around a point, row by row, with weights that sum to `scale`.
template <typename T>
[[gnu::always_inline]] SCULL_HOST_DEVICE inline void SetBilinearTaps(const ImageSize& image, T y, T x, T scale,
                                                                     int64_t* offsets, T* weights) {
  const T top = Floor(y);
  const T left = Floor(x);
  offsets[0] = PixelOffset(image, top, left);
  if (offsets[0] != kNoTap && static_cast<int64_t>(top) + 1 < image.height &&
      static_cast<int64_t>(left) + 1 < image.width) {
    offsets[1] = offsets[0] + image.channels;
    offsets[2] = offsets[0] + image.width * image.channels;
    offsets[3] = offsets[2] + image.channels;
  } else {
    offsets[1] = PixelOffset(image, top, left + 1);
    offsets[2] = PixelOffset(image, top + 1, left);
    offsets[3] = PixelOffset(image, top + 1, left + 1);
  }
  const T upper = scale * (top + 1 - y);
  const T lower = scale * (y - top);
  weights[0] = upper * (left + 1 - x);
  weights[1] = upper * (x - left);
  weights[2] = lower * (left + 1 - x);
  weights[3] = lower * (x - left);
}

}  // namespace scull::core
