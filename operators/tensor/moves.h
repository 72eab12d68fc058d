// What the ops that only rearrange elements share: the shape rule lists boxes to copy, and one kernel copies them.
#pragma once

#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/tensor/box.h"

namespace scull::core {

// A plan of copies from the tensors in the first input slot to those in the first output slot.
struct Moves {
  struct Move {
    CopyPlan copy;
    int input = 0;
    int output = 0;
  };

  std::vector<Move> list;
  std::optional<uint64_t> background;  // The bits of an element that fills the first output beforehand.
};

// Plans the one copy that makes the output.
void SetMove(ShapeContext& ctx, const Box& from, const Box& to, std::optional<uint64_t> background = std::nullopt);

// Completes an op that does no arithmetic and takes any type. By default, its plan is Moves.
void MovesCpu(const KernelContext& ctx);
void MovesAliases(const OpContext& ctx, FunctionRef<void(const Alias&)> offer);
std::any MovesThrough(const OpContext& ctx, const OpContext& earlier, int earlier_output);
OpDef MovingOp(OpDef op, KernelFunction kernel = MovesCpu);
// A moving op from X to Out, which works in either layout if its boxes come from their types.
OpDef ImageOp(const char* type, const char* doc, std::any (*parse)(const Attributes&), void (*infer)(ShapeContext&));

// The inputs of a gradient op from GradientOf. Paddle's releases and readers pass different ones of the last three.
enum { kOutGrad, kForwardInput, kForwardXShape, kForwardOutput, kAfterForwardSlots };

// Makes the op that gives the gradient of `forward`'s first input, from the same attributes, and names it there.
OpDef GradientOf(OpDef& forward, void (*infer_shape)(ShapeContext&), KernelFunction kernel = MovesCpu);
void AddWithGradient(OpRegistry& registry, OpDef forward, void (*infer_gradient)(ShapeContext&),
                     KernelFunction kernel = MovesCpu);

// The shape of the forward op's first input.
Shape ForwardShape(const ShapeContext& ctx);
// Records it in an XShape output, which has no elements.
void SetXShape(const ShapeContext& ctx, int slot);

}  // namespace scull::core
