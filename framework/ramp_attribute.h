// How a pass tells a convolution or a matrix product of the activation that it has absorbed.
#pragma once

#include "framework/attributes.h"
#include "framework/ramp.h"

namespace scull::core {

inline void SetFusedRamp(Attributes& attrs, const Ramp& ramp) {
  attrs.Set("scull.ramp", std::vector<double>{ramp.slope, ramp.offset, ramp.low, ramp.high, ramp.gated ? 1.0 : 0.0});
}

// The identity if there is none.
inline Ramp FusedRamp(const Attributes& attrs) {
  const std::vector<double> stored = attrs.Doubles("scull.ramp");
  if (stored.size() != 5) return {};
  const auto at = [&](int index) { return static_cast<float>(stored[index]); };
  return {at(0), at(1), at(2), at(3), stored[4] != 0};
}

}  // namespace scull::core
