#pragma once

#include <limits>

namespace scull::core {

// The piecewise-linear activations, in one form that kernels can apply to values still in registers:
//   y = clamp(slope * x + offset, low, high), times x and plus `shift` if `gated`.
// The default is the identity.
struct Activation {
  float slope = 1;
  float offset = 0;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  bool gated = false;
  float shift = 0;

  bool operator==(const Activation&) const = default;
  bool IsIdentity() const { return *this == Activation{}; }
  bool IsClamp() const { return slope == 1 && offset == 0 && !gated; }

  // Followed by scale * y + bias. The scale must be finite, and not 0.
  Activation Then(float scale, float bias) const {
    const float added = gated ? 0 : bias;
    return {.slope = slope * scale,
            .offset = offset * scale + added,
            .low = (scale > 0 ? low : high) * scale + added,
            .high = (scale > 0 ? high : low) * scale + added,
            .gated = gated,
            .shift = gated ? shift * scale + bias : 0};
  }
};

}  // namespace scull::core
