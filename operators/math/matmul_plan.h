// What mul, matmul, matmul_v2 and bmm come down to, on any device.
#pragma once

#include <array>

#include "operators/broadcast.h"

namespace scull::core::matmul {

enum Operand { kX, kY, kOutGrad };

// result[m, n] = a[m, k] * b[k, n], where either may be stored as its transpose.
struct GemmShape {
  int64_t m;
  int64_t n;
  int64_t k;
  Operand a;
  bool a_transposed;
  Operand b;
  bool b_transposed;
};

struct Plan {
  GemmShape forward;
  float alpha = 1;
  Shape batch;                     // Empty for a single product.
  std::array<Shape, 2> own_batch;  // Of X and Y, with 1 where they are repeated.

  // Which of the operand's matrices takes part in product `index` of the batch.
  int64_t MatrixIndex(Operand operand, int64_t index) const;
  // Where that matrix starts, in elements.
  int64_t Offset(Operand operand, int64_t index) const { return MatrixIndex(operand, index) * MatrixSize(operand); }
  int64_t MatrixSize(Operand operand) const;

  // Gives one matrix of the gradient of X or Y for each product of the batch.
  GemmShape Gradient(Operand operand) const;
  // How those sum down to the operand's own batch, if it was repeated.
  std::optional<Reduction> GradientSum(Operand operand) const;
};

}  // namespace scull::core::matmul
