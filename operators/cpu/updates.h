// The optimizers' arithmetic. Each rule changes a parameter, and the state that its comment names, in place.
#pragma once

#include <array>
#include <cstdint>
#include <variant>

#include "framework/core/data_type.h"

namespace scull::core {

// Shrinks the parameter, whatever the gradient.
struct DecayRule {
  double kept;
};

struct SgdRule {
  double rate;
};

// The velocity.
struct MomentumRule {
  double rate;
  double mu;
  double gradient_scale;
  double l2_decay;
  bool nesterov;
};

// Both moments, and for AMSGrad the largest second moment so far.
struct AdamRule {
  double rate;
  double beta1;
  double beta2;
  double epsilon;
  double kept;  // Of the parameter, before the step.
};

// The sum of the squared gradients.
struct AdagradRule {
  double rate;
  double epsilon;
};

// The last step, the mean square, and the mean gradient if the square is centred.
struct RmspropRule {
  double rate;
  double decay;
  double momentum;
  double epsilon;
};

using UpdateRule = std::variant<DecayRule, SgdRule, MomentumRule, AdamRule, AdagradRule, RmspropRule>;

struct UpdatedTensors {
  DataType dtype;               // float32 or float64.
  std::array<void*, 4> data{};  // The parameter, and then its state.
};

// Updates `count` elements from `first` on, on the calling thread. `gradient` holds just those, or is null for zeros.
void ApplyUpdate(const UpdateRule& rule, const UpdatedTensors& tensors, int64_t first, int64_t count,
                 const void* gradient);

}  // namespace scull::core
