#include "framework/core/shape.h"

#include "platform/error.h"

namespace scull::core {

Shape::Shape(std::span<const int64_t> dims) {
  for (const int64_t dim : dims) push_back(dim);
}

void Shape::push_back(int64_t dim) {
  Require(rank_ < kMaxRank, "a tensor has more than {} dimensions; reshape it to fewer", kMaxRank);
  dims_[rank_++] = dim;
}

int Shape::ResolveAxis(int64_t axis) const {
  Require(axis >= -rank_ && axis < rank_, "there is no axis {} in the shape {}; it must be from {} to {}", axis, *this,
          -rank_, rank_ - 1);
  return static_cast<int>(axis < 0 ? axis + rank_ : axis);
}

std::string Shape::ToString() const {
  std::string text = "[";
  for (int axis = 0; axis < rank_; ++axis) text += fmt::format("{}{}", axis > 0 ? ", " : "", dims_[axis]);
  return text + "]";
}

}  // namespace scull::core
