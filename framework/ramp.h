#pragma once

#include <limits>

namespace scull::core {

// The piecewise-linear activations, in one form that kernels can apply to values still in registers:
//   y = clamp(slope * x + offset, low, high), times x if `gated`.
// The default is the identity.
struct Ramp {
  float slope = 1;
  float offset = 0;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  bool gated = false;

  bool operator==(const Ramp&) const = default;
  bool IsIdentity() const { return *this == Ramp{}; }
  bool IsClamp() const { return slope == 1 && offset == 0 && !gated; }
};

}  // namespace scull::core
