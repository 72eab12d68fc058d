#pragma once

namespace scull::core::clip {

enum { kX, kMin, kMax, kOutGrad };

struct Params {
  double min;
  double max;
  bool bounds_pass;  // Whether an element that equals a bound gets its gradient.
};

}  // namespace scull::core::clip
