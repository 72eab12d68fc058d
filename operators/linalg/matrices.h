// For ops on a batch of matrices. They compute on Eigen, in float64 whatever the tensors' type.
#pragma once

#include <Eigen/Core>

#include "framework/op/op_context.h"
#include "operators/cpu/convert.h"
#include "operators/index_walk.h"
#include "operators/typed_kernels.h"

namespace scull::core::linalg {

using Dense = Eigen::MatrixXd;
using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

struct Matrices {
  static Matrices In(const OpContext& ctx, int slot) {
    const Shape& shape = ctx.InputShape(slot);
    Require(shape.rank() >= 2 && shape.numel() > 0,
            "an input is {}; it must be a matrix with elements, or a batch of them", shape);
    return {shape.Axes(0, shape.rank() - 2), shape[shape.rank() - 2], shape.back()};
  }
  static Matrices SquareIn(const OpContext& ctx, int slot) {
    const Matrices matrices = In(ctx, slot);
    Require(matrices.rows == matrices.columns, "its matrix is {} by {}; it must be square", matrices.rows,
            matrices.columns);
    return matrices;
  }

  int64_t shorter() const { return std::min(rows, columns); }

  Shape batch;
  int64_t rows;
  int64_t columns;
};

inline Dense ReadMatrix(const KernelContext& ctx, int slot, const Matrices& matrices, int64_t index) {
  RowMajor matrix(matrices.rows, matrices.columns);
  const DataType dtype = ctx.InputType(slot).dtype;
  Team alone;
  ConvertElements(alone, matrix.size(), dtype, ctx.Input<char>(slot) + index * matrix.size() * SizeOf(dtype),
                  DataType::kFloat64, matrix.data());
  return matrix;
}

// The output is a run of such matrices. Does nothing if it is not wanted.
inline void WriteMatrix(const KernelContext& ctx, int slot, int64_t index, const Dense& values) {
  if (!ctx.HasOutput(slot) || ctx.OutputShape(slot).numel() == 0) return;
  const RowMajor matrix = values;
  const DataType dtype = ctx.OutputType(slot).dtype;
  Team alone;
  ConvertElements(alone, matrix.size(), DataType::kFloat64, matrix.data(), dtype,
                  ctx.Output<char>(slot) + index * matrix.size() * SizeOf(dtype));
}

inline void WriteNumber(const KernelContext& ctx, int slot, int64_t index, double number) {
  WriteMatrix(ctx, slot, index, Dense::Constant(1, 1, number));
}

inline Dense SolveTriangle(const Dense& matrix, bool is_upper, Dense sides) {
  is_upper ? matrix.triangularView<Eigen::Upper>().solveInPlace(sides)
           : matrix.triangularView<Eigen::Lower>().solveInPlace(sides);
  return sides;
}

// Roughly those of factoring the first input.
inline int64_t CubicFlops(const OpContext& ctx) {
  return FlopsOf(static_cast<double>(ctx.InputShape(0).numel()) * static_cast<double>(Matrices::In(ctx, 0).shorter()));
}

// Of the first input.
inline void ForEachMatrix(const KernelContext& ctx, FunctionRef<void(int64_t index, const Dense& matrix)> use) {
  const Matrices matrices = Matrices::In(ctx, 0);
  const double matrix_ns =
      200 + static_cast<double>(matrices.rows * matrices.columns) * static_cast<double>(matrices.shorter());
  ctx.team().ParallelFor(matrices.batch.numel(), matrix_ns, [&](int64_t index, int64_t end) {
    for (; index < end; ++index) use(index, ReadMatrix(ctx, 0, matrices, index));
  });
}

}  // namespace scull::core::linalg
