// The params of the op that seeds the gradients. Those of the other collective ops are a `Replica*`.
#pragma once

#include "framework/core/tensor.h"
#include "platform/collective/replica.h"

namespace scull::core {

struct LossSeed {
  Replica* replica;
  TensorType type;
  double value;
  bool is_of_a_sum;
};

}  // namespace scull::core
