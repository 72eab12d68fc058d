#pragma once

#include "framework/program.h"

namespace scull::core {

// How a number such as a loss comes of the batch, which says how the numbers of its pieces combine.
struct Reduction {
  bool is_sum = false;
  std::string averaged;  // If it is a mean, or a sum of terms of which one is: the variable that it is taken of.
};

Reduction ReductionOf(const Program& program, const std::string& name);

}  // namespace scull::core
