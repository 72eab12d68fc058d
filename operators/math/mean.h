#pragma once

#include "operators/broadcast.h"

namespace scull::core::mean {

enum { kX, kOutGrad };

struct Plan {
  Reduction sum;
  Broadcast spread;  // Over X, with the output's gradient as the first operand and one number as the second.
  float scale;
};

}  // namespace scull::core::mean
