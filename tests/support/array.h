#pragma once

#include <gtest/gtest.h>

#include <vector>

#include "framework/core/tensor.h"

namespace scull::core {

// A tensor that is easy to write down and to compute references on.
struct Array {
  Shape shape;
  std::vector<double> values = std::vector<double>(shape.numel());
  DataType dtype = DataType::kFloat32;

  static Array From(const Tensor& tensor);
  Tensor ToTensor() const;

  // The position of an index. On an axis of size 1 any index is taken as 0, which is what broadcasting does.
  int64_t Offset(const Shape& index) const;
  double operator[](const Shape& index) const { return values[Offset(index)]; }
  double& operator[](const Shape& index) { return values[Offset(index)]; }
  // Every index, in order.
  std::vector<Shape> Indices() const;
};

// Values in [low, high) that depend only on the arguments.
Array Random(const Shape& shape, int seed = 0, double low = -1, double high = 1);
Array Ints(const Shape& shape, std::vector<double> values, DataType dtype = DataType::kInt32);

// The same type and shape, with integers equal and floats within `tolerance` times the largest expected magnitude.
testing::AssertionResult Agrees(const Array& got, const Array& expected, double tolerance);

}  // namespace scull::core
