// How a pass tells a convolution or a matrix product of the activation that it has absorbed.
#pragma once

#include "framework/core/attributes.h"
#include "framework/op/activation.h"

namespace scull::core {

inline void SetFusedActivation(Attributes& attrs, const Activation& activation) {
  attrs.Set("scull.ramp", std::vector<double>{activation.slope, activation.offset, activation.low, activation.high,
                                              activation.gated ? 1.0 : 0.0});
}

// The identity if there is none.
inline Activation FusedActivation(const Attributes& attrs) {
  const std::vector<double> stored = attrs.Doubles("scull.ramp");
  if (stored.size() != 5) return {};
  const auto at = [&](int index) { return static_cast<float>(stored[index]); };
  return {at(0), at(1), at(2), at(3), stored[4] != 0};
}

}  // namespace scull::core
