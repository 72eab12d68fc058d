#pragma once

#include "operators/broadcast.h"

namespace scull::core::elementwise {

// The forward ops' plan is a Broadcast.
enum { kX, kY, kOutGrad };

// The gradient's plan: how the output's gradient sums down to each operand.
using GradientSums = std::array<Reduction, 2>;

}  // namespace scull::core::elementwise
