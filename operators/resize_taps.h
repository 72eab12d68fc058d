// Which input pixels make an output pixel of a resized image, on any device.
#pragma once

#include <algorithm>
#include <cmath>

#include "operators/cpu/resize.h"
#include "platform/host_device.h"

namespace scull::core {

inline constexpr int kMostTaps = 4;

constexpr int64_t ClampToImage(const ResizeAxis& axis, double position) {
  return position > 0 ? static_cast<int64_t>(std::min(position, static_cast<double>(axis.in - 1))) : 0;
}

constexpr int64_t NearestSource(const ResizeGeometry& resize, const ResizeAxis& axis, int64_t index) {
  return ClampToImage(axis, static_cast<double>(axis.ratio * static_cast<float>(index)) + (resize.rounds ? 0.5 : 0));
}

// Keys' cubic convolution kernel, with a = -0.75.
template <typename T>
constexpr T CubicWeight(T distance) {
  constexpr T kA = -0.75;
  if (distance <= 1) return ((kA + 2) * distance - (kA + 3)) * distance * distance + 1;
  return kA * (((distance - 5) * distance + 8) * distance - 4);
}

// The taps of one output pixel along an axis on which input pixels are `step` elements apart. They are neighbours, but
// that those past an edge repeat the last pixel.
template <typename T>
SCULL_HOST_DEVICE void SetTaps(const ResizeGeometry& resize, const ResizeAxis& axis, int64_t index, int64_t step,
                               int64_t* offsets, T* weights) {
  if (resize.method == ResizeMethod::kNearest) {
    *offsets = NearestSource(resize, axis, index) * step;
    *weights = 1;
    return;
  }
  const bool linear = resize.method == ResizeMethod::kLinear;
  // In float for float64 too, as in Paddle.
  T position = resize.by_centers ? static_cast<float>(axis.ratio * (static_cast<double>(index) + 0.5) - 0.5)
                                 : axis.ratio * static_cast<float>(index);
  if (linear) position = std::max<T>(position, 0);
  const T first = std::floor(position) - (linear ? 0 : 1);
  for (int64_t tap = 0; tap < resize.taps(); ++tap) {
    const T distance = std::abs(position - first - static_cast<T>(tap));
    offsets[tap] = ClampToImage(axis, static_cast<double>(first) + static_cast<double>(tap)) * step;
    weights[tap] = linear ? 1 - distance : CubicWeight(distance);
  }
}

}  // namespace scull::core
