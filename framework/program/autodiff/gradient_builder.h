// What an op's `make_gradient` sees: one op as written, and the means to add ops that give its inputs' gradients.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "framework/program/program.h"

namespace scull::core {

class GradientBuilder {
 public:
  using Names = std::vector<std::string>;

  virtual const OpDesc& forward() const = 0;
  // The gradients of the variables in an output slot. Those that the targets do not depend on are zeros.
  virtual Names OfOutput(std::string_view slot) = 0;
  // Variables to write for those in an input slot, with kEmptyName where no gradient is wanted. Once for each slot.
  virtual Names ForInput(std::string_view slot) = 0;
  // Does nothing if none of the op's outputs is wanted.
  virtual void Emit(OpDesc op) = 0;

  // A copy of the forward op that goes from the gradient of its output to that of X.
  OpDesc Mirrored(const std::string& output_slot = "Out") {
    OpDesc op = forward();
    op.inputs["X"] = OfOutput(output_slot);
    op.outputs = {{output_slot, ForInput("X")}};
    return op;
  }

 protected:
  ~GradientBuilder() = default;
};

// The rule of linear ops that are their own transposes, such as a copy or a reversal.
inline void MirrorGradient(GradientBuilder& builder) { builder.Emit(builder.Mirrored()); }

}  // namespace scull::core
