// The functions of one float that several kernels need.
#pragma once

#include <cmath>
#include <numbers>

#include "framework/op/epilogue.h"
#include "platform/host_device.h"

namespace scull::core {

inline constexpr float kNormalPeak = std::numbers::inv_sqrtpi_v<float> / std::numbers::sqrt2_v<float>;
inline constexpr float kHalfRootOfTwo = std::numbers::sqrt2_v<float> / 2;
inline constexpr float kGeluCubic = 0.044715F;

SCULL_HOST_DEVICE inline float Sigmoid(float x) { return 1 / (1 + expf(-x)); }

SCULL_HOST_DEVICE inline float NormalBelow(float x, bool approximate) {
  return approximate ? Sigmoid(4 * kNormalPeak * x * (1 + kGeluCubic * x * x)) : erfcf(-x * kHalfRootOfTwo) / 2;
}

SCULL_HOST_DEVICE inline float ActivationAt(const Activation& activation, float x) {
  if (activation.IsSmooth()) {
    const float gate = activation.curve == Activation::kSilu
                           ? Sigmoid(x)
                           : NormalBelow(x, activation.curve == Activation::kGeluByTanh);
    return activation.slope * (x * gate) + activation.shift;
  }
  const float line = activation.slope * x + activation.offset;
  const float clamped = line < activation.low    ? activation.low
                        : line > activation.high ? activation.high
                                                 : line;  // Lets a NaN through.
  return activation.IsGated() ? x * clamped + activation.shift : clamped;
}

}  // namespace scull::core
