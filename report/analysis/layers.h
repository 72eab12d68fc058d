#pragma once

#include "report/analysis/op_groups.h"

namespace scull::core {

// A forward op, with the ops that compute its gradients.
struct Layer {
  const OpGroup* forward = nullptr;
  double backward_ns = 0;

  double ns() const { return forward->ns + backward_ns; }
};

// Those that have gradients, the longest first.
std::vector<Layer> RollUpGradients(std::span<const OpGroup> groups);
std::vector<Layer> RollUpGradients(std::span<const OpGroup* const> groups);

}  // namespace scull::core
