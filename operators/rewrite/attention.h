#pragma once

#include <variant>

#include "operators/tensor/ranges.h"

namespace scull::core::attention {

enum { kQueries, kKeys, kValues, kMask };

// A transpose, by its order of axes, or a slice.
using Step = std::variant<Shape, Ranges>;

// Out = softmax(scale * Queries x Keys + Mask) x Values, over batches of matrices.
struct Params {
  // What makes those matrices of the first three inputs, which are read where they lie.
  std::array<std::vector<Step>, 3> steps;
  float scale = 1;
  Shape out_order;  // How the output is transposed. The last axis stays.
};

}  // namespace scull::core::attention
