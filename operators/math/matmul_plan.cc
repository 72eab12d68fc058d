#include "operators/math/matmul_plan.h"

namespace scull::core::matmul {

int64_t Plan::MatrixIndex(Operand operand, int64_t index) const {
  if (operand == kOutGrad) return index;
  const Shape& own = own_batch[operand];
  int64_t matrix = 0;
  int64_t stride = 1;
  for (int axis = batch.rank() - 1; axis >= 0; --axis) {
    matrix += index % batch[axis] % own[axis] * stride;
    stride *= own[axis];
    index /= batch[axis];
  }
  return matrix;
}

int64_t Plan::MatrixSize(Operand operand) const {
  return operand == kX ? forward.m * forward.k : operand == kY ? forward.k * forward.n : forward.m * forward.n;
}

GemmShape Plan::Gradient(Operand operand) const {
  const auto [m, n, k, x, x_transposed, y, y_transposed] = forward;
  if (operand == kX) {
    return x_transposed ? GemmShape{k, m, n, y, y_transposed, kOutGrad, true}
                        : GemmShape{m, k, n, kOutGrad, false, y, !y_transposed};
  }
  return y_transposed ? GemmShape{n, k, m, kOutGrad, true, x, x_transposed}
                      : GemmShape{k, n, m, x, !x_transposed, kOutGrad, false};
}

std::optional<Reduction> Plan::GradientSum(Operand operand) const {
  if (own_batch[operand] == batch) return std::nullopt;
  Shape each = batch;
  Shape kept = own_batch[operand];
  each.push_back(MatrixSize(operand));
  kept.push_back(MatrixSize(operand));
  return Reduction::From(each, kept);
}

}  // namespace scull::core::matmul
