// For rare ops whose plain loops go over a whole shape.
#pragma once

#include "framework/op/op_context.h"
#include "operators/broadcast.h"
#include "platform/error.h"
#include "platform/function_ref.h"

namespace scull::core {

// Visits each index with its position, in order.
inline void ForEachIndex(const Shape& shape, FunctionRef<void(const Shape& index, int64_t position)> visit) {
  Shape index = shape;
  for (int axis = 0; axis < shape.rank(); ++axis) index[axis] = 0;
  for (int64_t position = 0, count = shape.numel(); position < count; ++position) {
    visit(index, position);
    for (int axis = shape.rank() - 1; axis >= 0 && ++index[axis] == shape[axis]; --axis) index[axis] = 0;
  }
}

// The FLOPs of a loop that does about one for each element of the largest of its first inputs, or of its output.
template <int Slots = 1>
int64_t OneFlopAnElement(const OpContext& ctx) {
  int64_t most = ctx.HasOutput(0) ? ctx.OutputShape(0).numel() : 0;
  for (int slot = 0; slot < Slots; ++slot) {
    for (int index = 0; index < ctx.InputCount(slot); ++index)
      most = std::max(most, ctx.InputShape(slot, index).numel());
  }
  return most;
}

inline Shape PlainStrides(const Shape& shape) { return TensorType{.shape = shape}.Strides(); }

inline Shape Joined(Shape first, const Shape& second) {
  for (const int64_t size : second) first.push_back(size);
  return first;
}

// Where a tensor of `shape` has the element for an index of a shape that it is broadcast to.
inline int64_t BroadcastPosition(const Shape& shape, const Shape& index) {
  int64_t position = 0;
  for (int axis = 0; axis < shape.rank(); ++axis)
    position = position * shape[axis] + (shape[axis] == 1 ? 0 : index[index.rank() - shape.rank() + axis]);
  return position;
}

}  // namespace scull::core
