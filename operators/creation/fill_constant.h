#pragma once

#include "operators/creation/shape_inputs.h"

namespace scull::core::fill_constant {

enum { kValueTensor = kAfterShapeInputs };

struct Params {
  DataType dtype;
  std::vector<int64_t> shape;
  uint64_t value_bits = 0;  // One element, in its first bytes.
};

}  // namespace scull::core::fill_constant
