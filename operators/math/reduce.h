#pragma once

#include "operators/broadcast.h"

namespace scull::core::reduce {

enum { kX, kOutGrad, kOut };

struct Params {
  std::vector<int64_t> axes;  // Empty for all.
  bool keep_axes = false;
  Shape scalar;
  std::optional<DataType> dtype;  // To which X is cast first.
  bool widens = false;            // Whether bool and int32 are otherwise cast to int64.
  bool shares_ties = false;       // Whether equal extremes share the gradient, or each get all of it.
};

struct Plan {
  Reduction reduction;
  Broadcast spread;  // Over X, with the output or its gradient as the first operand and one number as the second.
  int64_t count;     // Of the elements that go into each result.
};

}  // namespace scull::core::reduce
