// Where some of a tensor's elements lie in its memory, as a box that can be cut, mirrored, repeated and turned.
#pragma once

#include <vector>

#include "framework/core/tensor.h"
#include "operators/cpu/strided_copy.h"

namespace scull::core {

class Box {
 public:
  explicit Box(const TensorType& type);
  // A tensor in the plain layout.
  explicit Box(const Shape& shape) : Box(TensorType{.shape = shape}) {}

  int rank() const { return static_cast<int>(axes_.size()); }
  int64_t size(int axis) const { return axes_[axis].size; }
  Shape sizes() const;
  int64_t stride(int axis) const { return axes_[axis].stride; }
  // The position of the element that is `index`th in row-major order.
  int64_t OffsetOf(int64_t index) const;

  // Keeps the elements start, start + step and so on.
  Box& Cut(int axis, int64_t start, int64_t count, int64_t step = 1);
  // Keeps the first element along the axis, and removes the axis.
  Box& Drop(int axis);
  // Adds an axis along which the elements repeat.
  Box& Insert(int axis, int64_t size = 1);
  // Makes two axes of one.
  Box& Split(int axis, int64_t outer, int64_t inner);
  // Axis i becomes what axis order[i] was.
  Box& Permute(const Shape& order);
  // Repeats the elements as numpy does, and ignores surplus leading 1s. Throws, naming `what`, if they do not fit.
  Box& Broadcast(const Shape& sizes, const char* what);

  // The target must have the same sizes.
  CopyPlan CopyTo(const Box& target, DataType dtype) const;
  // Writes the position of each element, in row-major order.
  void ListOffsets(int64_t* offsets) const;

 private:
  struct Axis {
    int64_t size;
    int64_t stride;
  };

  std::vector<Axis> axes_;
  int64_t offset_ = 0;
};

}  // namespace scull::core
