#pragma once

#include "operators/tensor/ranges.h"

namespace scull::core::slice {

struct Params {
  Ranges ranges;
  Shape scalar;
};

}  // namespace scull::core::slice
