#include "operators/tensor/sizes.h"

#include "platform/error.h"

namespace scull::core {

int64_t SizeSum(int64_t a, int64_t b) {
  int64_t sum = 0;
  Require(!__builtin_add_overflow(a, b, &sum), "{} + {} is too large for any machine; check the sizes", a, b);
  return sum;
}

int64_t SizeProduct(int64_t a, int64_t b) {
  int64_t product = 0;
  Require(!__builtin_mul_overflow(a, b, &product), "{} * {} is too large for any machine; check the sizes", a, b);
  return product;
}

int InsertAxis(Shape& shape, int64_t axis, int64_t size) {
  const int rank = shape.rank();
  Require(axis >= -rank - 1 && axis <= rank, "the axis {} cannot be added to the shape {}; it must be from {} to {}",
          axis, shape, -rank - 1, rank);
  const auto position = static_cast<int>(axis < 0 ? axis + rank + 1 : axis);
  shape.push_back(size);
  for (int i = rank; i > position; --i) std::swap(shape[i], shape[i - 1]);
  return position;
}

Shape WithRank(Shape shape, int rank) {
  while (shape.rank() < rank) InsertAxis(shape, 0, 1);
  return shape;
}

}  // namespace scull::core
