#include "tests/support/array.h"

#include <cmath>
#include <random>

namespace scull::core {

Array Array::From(const Tensor& tensor) {
  Array array{.shape = tensor.shape(), .dtype = tensor.dtype()};
  VisitDataType(array.dtype,
                [&]<typename T>(T) { std::copy_n(tensor.data<T>(), array.values.size(), array.values.begin()); });
  return array;
}

Tensor Array::ToTensor() const {
  Tensor tensor(dtype, shape);
  VisitDataType(dtype, [&]<typename T>(T) { std::ranges::copy(values, tensor.data<T>()); });
  return tensor;
}

int64_t Array::Offset(const Shape& index) const {
  int64_t offset = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) offset = offset * shape[axis] + (shape[axis] == 1 ? 0 : index[axis]);
  return offset;
}

std::vector<Shape> Array::Indices() const {
  std::vector<Shape> indices(shape.numel(), shape);
  for (int64_t i = 0; i < shape.numel(); ++i) {
    int64_t rest = i;
    for (int axis = shape.rank() - 1; axis >= 0; rest /= shape[axis--]) indices[i][axis] = rest % shape[axis];
  }
  return indices;
}

Array Random(const Shape& shape, int seed, double low, double high) {
  std::mt19937 engine(shape.numel() * 31 + seed);
  Array array{shape};
  for (double& value : array.values) value = static_cast<float>(std::uniform_real_distribution(low, high)(engine));
  return array;
}

Array Ints(const Shape& shape, std::vector<double> values, DataType dtype) { return {shape, std::move(values), dtype}; }

testing::AssertionResult Agrees(const Array& got, const Array& expected, double tolerance) {
  if (got.dtype != expected.dtype || got.shape != expected.shape) {
    return testing::AssertionFailure() << "got " << TensorType{got.dtype, got.shape}.ToString() << ", expected "
                                       << TensorType{expected.dtype, expected.shape}.ToString();
  }
  double largest = 0;
  for (const double value : expected.values)
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  const bool is_float = got.dtype == DataType::kFloat32 || got.dtype == DataType::kFloat64;
  for (size_t i = 0; i < got.values.size(); ++i) {
    const double a = got.values[i];
    const double b = expected.values[i];
    if (a == b || (std::isnan(a) && std::isnan(b)) || (is_float && std::abs(a - b) <= tolerance * largest)) continue;
    return testing::AssertionFailure() << "element " << i << " is " << a << ", expected " << b;
  }
  return testing::AssertionSuccess();
}

}  // namespace scull::core
