#include "framework/tensor.h"

#include <cstring>

#include "platform/error.h"

namespace scull::core {

Shape TensorType::Strides() const {
  if (layout == Layout::kChannelsLast) return {shape.Product(1, 4), 1, shape[3] * shape[1], shape[1]};
  Shape strides = shape;
  for (int axis = 0; axis < shape.rank(); ++axis) strides[axis] = shape.Product(axis + 1, shape.rank());
  return strides;
}

void TensorType::RequireValid() const {
  // Far above any machine's memory, and far enough below 2^63 for sums of sizes and counts of FLOPs.
  constexpr double kMostElements = 0x1p44;
  double elements = 1;
  for (const int64_t dim : shape) {
    Require(dim >= 0, "the shape {} has a negative size; every size must be known", shape);
    elements *= static_cast<double>(std::max<int64_t>(dim, 1));
  }
  Require(elements <= kMostElements, "the shape {} is too large for any machine; check the sizes", shape);
}

std::string TensorType::ToString() const { return NameOf(dtype) + shape.ToString(); }

Tensor::Tensor(const TensorView& source) {
  Reset(source.type);
  if (type_.bytes() > 0) std::memcpy(data(), source.data, type_.bytes());
}

void Tensor::Reset(const TensorType& type) {
  if (type == type_ && memory_.data() != nullptr) return;
  type.RequireValid();
  type_ = {.shape = {0}};  // In case there is no memory.
  memory_.Reserve(type.bytes());
  type_ = type;
}

}  // namespace scull::core
