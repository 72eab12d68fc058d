// How a number such as a loss comes of the batch, which says how the numbers of its shards combine.
#pragma once

#include "framework/program/program.h"

namespace scull::core {

struct BatchReduction {
  bool is_sum = false;
  std::string averaged;  // If it is a mean, or a sum of terms of which one is: the variable that it is taken of.
};

BatchReduction BatchReductionOf(const Program& program, const std::string& name);

}  // namespace scull::core
