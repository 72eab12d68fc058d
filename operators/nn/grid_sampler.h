#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include "platform/host_device.h"

namespace scull::core::grid_sampler {

enum { kX, kGrid, kOutputGradient };
enum { kXGradient, kGridGradient };
enum class Padding { kZeros, kBorder, kReflection };

struct Params {
  bool nearest;
  Padding padding;
  bool align_corners;
  bool halves_to_even;
};

// A place along an axis, in pixels, and its derivative by the grid's coordinate.
template <typename T>
struct Position {
  T at;
  T slope;
};

template <typename T>
[[gnu::always_inline]] SCULL_HOST_DEVICE inline Position<T> Locate(const Params& params, T coordinate, int64_t size) {
  const auto last = static_cast<T>(size - 1);
  const T span = params.align_corners ? last : last + 1;
  const T margin = params.align_corners ? 0 : 0.5;
  Position<T> position{(coordinate + 1) * (span / 2) - margin, span / 2};
  if (params.padding == Padding::kZeros) return position;
  if (params.padding == Padding::kReflection && span > 0) {
    const T distance = std::abs(position.at + margin);
    const T phase = distance - std::floor(distance / (2 * span)) * (2 * span);
    if ((position.at + margin < 0) != (phase > span)) position.slope = -position.slope;
    position.at = std::min(phase, 2 * span - phase) - margin;
    if (params.align_corners) return position;
  }
  if (position.at < 0 || position.at > last) return {position.at < 0 ? 0 : last, 0};
  return position;
}

}  // namespace scull::core::grid_sampler
