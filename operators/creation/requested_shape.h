// The attribute `shape`, of which the batch_size_like ops take one size from an input.
#pragma once

#include "framework/op/op_context.h"

namespace scull::core {

// The inputs that override the attribute `shape` of an op that makes a tensor from nothing.
inline std::vector<AttributeInput> ShapeInputs() { return {{"ShapeTensor", "shape"}, {"ShapeTensorList", "shape"}}; }

class RequestedShape {
 public:
  explicit RequestedShape(const Attributes& attrs)
      : shape_(attrs.Ints("shape")),
        input_axis_(attrs.Int("input_dim_idx", 0)),
        output_axis_(attrs.Int("output_dim_idx", 0)) {}

  const Shape& fixed() const { return shape_; }

  Shape WithBatchOf(const TensorType& input, bool counts_sequences) const {
    const int axis = input.shape.ResolveAxis(input_axis_);
    const bool in_sequences = counts_sequences && axis == 0 && !input.lod.empty();
    Shape shape = shape_;
    shape[shape.ResolveAxis(output_axis_)] = in_sequences ? std::ssize(input.lod.innermost()) - 1 : input.shape[axis];
    return shape;
  }

 private:
  Shape shape_;
  int64_t input_axis_;
  int64_t output_axis_;
};

}  // namespace scull::core
