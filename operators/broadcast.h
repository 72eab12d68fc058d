// A loop over a dense output, and where two operands are at each point of it. Axes that can be merged have been, so
// there are usually one or two. A stride is 0 along an axis where the operand is repeated.
#pragma once

#include "framework/core/tensor.h"

namespace scull::core {

struct Broadcast {
  Shape sizes;  // In the order of the output's memory; at least two.
  Shape x_strides;
  Shape y_strides;

  // `x_strides` and `y_strides` are by logical axis of the output.
  static Broadcast Over(const TensorType& out, const Shape& x_strides, const Shape& y_strides);
};

// `shape` with 1s around it to make it of `rank`, starting at `axis`; -1 aligns it on the right, as numpy does.
Shape AlignShape(const Shape& shape, int rank, int64_t axis);

// The strides of `type` for the axes of `aligned`, its AlignShape; 0 where that has a 1.
Shape BroadcastStrides(const TensorType& type, const Shape& aligned);

// The shape that two aligned shapes broadcast to, if they do.
std::optional<Shape> BroadcastShapes(const Shape& x, const Shape& y);

// The same for any two shapes, as numpy has it. Throws if they do not fit.
Shape BroadcastTogether(const Shape& x, const Shape& y);

// A sum over some axes of a plain tensor. Neighbouring axes that are alike have been merged.
struct Reduction {
  Shape sizes;
  bool first_is_summed = false;  // After that, summed and kept axes alternate.

  // Sums over the axes on which `kept`, a shape of the same rank, has 1.
  static Reduction From(const Shape& shape, const Shape& kept);

  bool IsSummed(int axis) const { return (axis % 2 == 0) == first_is_summed; }

  // The innermost sum, as one over the middle of [outer, summed, inner], and the sizes that it leaves to be summed.
  struct Stage {
    int64_t outer;
    int64_t summed;  // 1 if nothing is summed at all.
    int64_t inner;
    std::optional<Shape> rest;
  };
  Stage NextStage() const;
};

}  // namespace scull::core
