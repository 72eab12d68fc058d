// The functions of one float that several kernels need.
#pragma once

#include <cmath>
#include <numbers>

#include "framework/ramp.h"
#include "platform/host_device.h"

namespace scull::core {

inline constexpr float kNormalPeak = std::numbers::inv_sqrtpi_v<float> / std::numbers::sqrt2_v<float>;
inline constexpr float kHalfRootOfTwo = std::numbers::sqrt2_v<float> / 2;
inline constexpr float kGeluCubic = 0.044715F;

SCULL_HOST_DEVICE inline float Sigmoid(float x) { return 1 / (1 + expf(-x)); }

SCULL_HOST_DEVICE inline float NormalBelow(float x, bool approximate) {
  return approximate ? Sigmoid(4 * kNormalPeak * x * (1 + kGeluCubic * x * x)) : erfcf(-x * kHalfRootOfTwo) / 2;
}

SCULL_HOST_DEVICE inline float RampAt(const Ramp& ramp, float x) {
  const float line = ramp.slope * x + ramp.offset;
  const float clamped = line < ramp.low ? ramp.low : line > ramp.high ? ramp.high : line;  // Lets a NaN through.
  return ramp.gated ? x * clamped + ramp.shift : clamped;
}

}  // namespace scull::core
