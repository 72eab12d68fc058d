#pragma once

#include "operators/broadcast.h"

namespace scull::core::reduce {

enum { kX, kOutGrad, kOut };

struct Plan {
  Reduction reduction;
  Broadcast spread;  // Over X, with the output or its gradient as the first operand and one number as the second.
  int64_t count;     // Of the elements that go into each result.
};

}  // namespace scull::core::reduce
