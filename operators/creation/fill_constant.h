#pragma once

#include "operators/creation/requested_shape.h"

namespace scull::core::fill_constant {

enum { kValueTensor };

struct Params {
  DataType dtype;
  RequestedShape shape;
  uint64_t value_bits = 0;  // One element, in its first bytes.
};

}  // namespace scull::core::fill_constant
