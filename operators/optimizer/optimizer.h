// What the optimizers share: their slots, their shape rule, and the walk over a dense or sparse gradient.
#pragma once

#include <optional>

#include "framework/op/op_context.h"
#include "operators/cpu/updates.h"
#include "platform/host_device.h"

namespace scull::core::optimizer {

// The inputs that all have. Their state comes next, and each tile of it is an output too, after the parameter.
enum { kParam, kGrad, kLearningRate, kFirstState };

constexpr int OutputFor(int state) { return state - kFirstState + 1; }

// A number that comes from a one-element input, read on the device that holds it, or else from an attribute.
class Scalar {
 public:
  Scalar() = default;
  Scalar(const KernelContext& ctx, int slot, double attribute = 0)
      : data_(ctx.Input<void>(slot)),
        is_double_(ctx.HasInput(slot) && ctx.InputType(slot).dtype == DataType::kFloat64),
        attribute_(attribute) {}

  template <typename T = double>
  SCULL_HOST_DEVICE T Read() const {
    if (data_ == nullptr) return static_cast<T>(attribute_);
    return is_double_ ? static_cast<T>(*static_cast<const double*>(data_)) : *static_cast<const float*>(data_);
  }

 private:
  const void* data_ = nullptr;
  bool is_double_ = false;
  double attribute_ = 0;
};

// Adds the slots that come before `op.inputs`, the outputs, their in-place pairs and the kernels.
OpDef Define(OpDef op, const std::vector<SlotDef>& state, KernelFunction run);

// For an op whose first `tensors` tiles of state are as large as the parameter.
void InferShape(const ShapeContext& ctx, int tensors);
void RequireScalar(const ShapeContext& ctx, int slot, const char* name);

bool HasSparseGradient(const OpContext& ctx);
// The elements that the gradient holds: for a sparse one, those of the rows touched.
int64_t GradientElements(const OpContext& ctx);

// The `touched` rule of an optimizer that leaves alone the rows which a sparse gradient lacks.
int64_t TouchesGradientRows(const OpContext& ctx, int slot);

// Copies a tile of state to its output, unless the two are one, as they are in a real program.
void CarryOver(const KernelContext& ctx, int input, int output);

// Updates the parameter and its first `tensors` tiles of state. The rows that a sparse gradient lacks follow
// `other_rows`, with a gradient of zero, or without it are not touched.
void Update(const KernelContext& ctx, int tensors, const UpdateRule& rule,
            const std::optional<UpdateRule>& other_rows = std::nullopt);

}  // namespace scull::core::optimizer
