// The shape rules of ops that broadcast two operands.
#pragma once

#include "framework/op/tile_rule.h"
#include "operators/broadcast.h"

namespace scull::core::elementwise {

// The forward ops' plan is a Broadcast.
enum { kX, kY, kOutGrad };

struct Params {
  int64_t axis;
  bool truncates;    // Whether division rounds towards zero, and not down.
  bool shares_ties;  // Whether equal operands of a maximum get half of the gradient each, and not Y all of it.
  double tolerance;  // Floats that are closer than this count as equal.
};

void Resolve(OpDesc& op, Release release);
std::any Parse(const Attributes& attrs);

// Shapes of one rank.
struct Aligned {
  Shape x;
  Shape y;
  Shape out;
};

Aligned AlignOperands(const ShapeContext& ctx);
void PlanOutput(ShapeContext& ctx, DataType dtype);

// For ops whose plan is a Broadcast.
Tile OperandOf(const OpContext& ctx, int slot, int index, Tile tile);

// An op of X and Y, in either layout and in place.
OpDef BinaryOpDef(const char* type, const char* doc, std::vector<Kernel> kernels);

struct GradientPlan {
  Broadcast loop;
  // For each operand: a loop over the output's gradient and the other operand, and how that sums down to this one.
  std::array<Broadcast, 2> with_other;
  std::array<Reduction, 2> sums;
  // Set where the sums come in channels-last order, and the operand, being no image, must have them plain.
  std::array<std::optional<TensorType>, 2> reordered;
};

void PlanGradients(ShapeContext& ctx, const Aligned& aligned);
inline int64_t GradientFlops(const OpContext& ctx) { return ctx.InputShape(kOutGrad).numel(); }

}  // namespace scull::core::elementwise
