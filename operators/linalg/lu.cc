// LU factors of any matrix, packed as LAPACK packs them. Eigen has them for square matrices only, and without the
// swaps.

#include "framework/op/op_registry.h"
#include "operators/linalg/matrices.h"

namespace scull::core {
namespace lu {
namespace {

using namespace linalg;

enum { kPacked, kSwaps, kInfos };

void InferLu(ShapeContext& ctx) {
  const Matrices x = Matrices::In(ctx, 0);
  ctx.SetOutput(kPacked, ctx.InputShape(0));
  ctx.SetOutput(kSwaps, Joined(x.batch, {x.shorter()}), DataType::kInt32);
  ctx.SetOutput(kInfos, x.batch.rank() == 0 && ctx.params<bool>() ? Shape{1} : x.batch, DataType::kInt32);
}

void LuCpu(const KernelContext& ctx) {
  ForEachMatrix(ctx, [&](int64_t index, Dense x) {
    const int64_t steps = std::min(x.rows(), x.cols());
    Dense swaps(1, steps);
    int64_t first_zero = 0;  // Rows count from 1 here.
    for (int64_t k = 0; k < steps; ++k) {
      const int64_t below = x.rows() - k - 1;
      const int64_t right = x.cols() - k - 1;
      Eigen::Index largest = 0;
      x.col(k).tail(below + 1).cwiseAbs().maxCoeff(&largest);
      x.row(k).swap(x.row(k + largest));
      swaps(k) = static_cast<double>(k + largest + 1);
      if (x(k, k) == 0 && first_zero == 0) first_zero = k + 1;
      if (x(k, k) == 0) continue;
      x.col(k).tail(below) /= x(k, k);
      x.bottomRightCorner(below, right) -= x.col(k).tail(below) * x.row(k).tail(right);
    }
    WriteMatrix(ctx, kPacked, index, x);
    WriteMatrix(ctx, kSwaps, index, swaps);
    WriteNumber(ctx, kInfos, index, static_cast<double>(first_zero));
  });
}

Matrices CheckFactors(const ShapeContext& ctx, int slot) {
  const Matrices x = Matrices::In(ctx, slot);
  ctx.RequireShape(slot + 1, Joined(x.batch, {x.shorter()}));
  Require(ctx.InputType(slot + 1).dtype == DataType::kInt32, "Pivots must be int32, as lu gives them");
  return x;
}

// The matrix that was factored is this times the two triangles. The swaps are in the slot after the factors.
Dense Permutation(const KernelContext& ctx, int slot, int64_t index) {
  const Matrices x = Matrices::In(ctx, slot);
  Dense order = Dense::Identity(x.rows, x.rows);
  for (int64_t k = 0; k < x.shorter(); ++k) {
    const int64_t row = ctx.Input<int32_t>(slot + 1)[index * x.shorter() + k];
    Require(row >= 1 && row <= x.rows, "Pivots holds {}; it must be a row from 1 to {}", row, x.rows);
    order.col(k).swap(order.col(row - 1));
  }
  return order;
}

void InferUnpack(ShapeContext& ctx) {
  const Matrices x = CheckFactors(ctx, kPacked);
  ctx.SetOutput(0, Joined(x.batch, {x.rows, x.rows}));
  ctx.SetOutput(1, Joined(x.batch, {x.rows, x.shorter()}));
  ctx.SetOutput(2, Joined(x.batch, {x.shorter(), x.columns}));
}

void UnpackCpu(const KernelContext& ctx) {
  ForEachMatrix(ctx, [&](int64_t index, const Dense& x) {
    const int64_t steps = std::min(x.rows(), x.cols());
    WriteMatrix(ctx, 0, index, Permutation(ctx, kPacked, index));
    WriteMatrix(ctx, 1, index, x.leftCols(steps).triangularView<Eigen::UnitLower>());
    WriteMatrix(ctx, 2, index, x.topRows(steps).triangularView<Eigen::Upper>());
  });
}

enum { kSides, kFactors };

void InferSolve(ShapeContext& ctx) {
  const Matrices factors = CheckFactors(ctx, kFactors);
  Matrices::SquareIn(ctx, kFactors);
  ctx.RequireShape(kSides, Joined(factors.batch, {factors.rows, Matrices::In(ctx, kSides).columns}));
  InferSameShape(ctx);
}

void SolveCpu(const KernelContext& ctx) {
  ForEachMatrix(ctx, [&](int64_t index, const Dense& sides) {
    const Dense order = Permutation(ctx, kFactors, index);
    const Dense upper = ReadMatrix(ctx, kFactors, Matrices::In(ctx, kFactors), index);
    Dense lower = upper;
    lower.diagonal().setOnes();
    const bool is_transposed = ctx.params<bool>();
    WriteMatrix(
        ctx, 0, index,
        is_transposed
            ? Dense(order * SolveTriangle(lower.transpose(), true, SolveTriangle(upper.transpose(), false, sides)))
            : SolveTriangle(upper, true, SolveTriangle(lower, false, Dense(order.transpose()) * sides)));
  });
}

}  // namespace
}  // namespace lu

void AddLuOps(OpRegistry& registry) {
  using namespace lu;
  registry.Add({.type = "lu",
                .doc = "Both triangles of each matrix's LU factors in one, and the swaps of its rows.",
                .inputs = {"X"},
                .outputs = {{"Out", kOptional}, {"Pivots", kOptional}, {"Infos", kOptional}},
                .resolve = [](OpDesc& op,
                              Release release) { op.attrs.Set("scull.lists_one", int64_t{release != Release::k3_3}); },
                .parse =
                    [](const Attributes& attrs) {
                      Require(attrs.Bool("pivots", true),
                              "factoring without pivots is not supported; leave pivot true");
                      return std::any(attrs.Bool("scull.lists_one", false));
                    },
                .infer_shape = InferLu,
                .flops = CubicFlops,
                .kernels = ForFloats(LuCpu)});
  registry.Add({.type = "lu_unpack",
                .doc = "The permutation and the two triangles, of what lu gives.",
                .inputs = {"X", {"Pivots", kAnyType}},
                .outputs = {{"Pmat", kOptional}, {"L", kOptional}, {"U", kOptional}},
                .infer_shape = InferUnpack,
                .flops = OneFlopAnElement<>,
                .kernels = ForFloats(UnpackCpu)});
  registry.Add({.type = "lu_solve",
                .doc = "Solves A * Out = B, or the same with A transposed, from what lu gives for A.",
                .inputs = {"B", "Lu", {"Pivots", kAnyType}},
                .outputs = {"Out"},
                .parse = [](const Attributes& attrs) { return std::any(attrs.String("trans", "N") != "N"); },
                .infer_shape = InferSolve,
                .flops = CubicFlops,
                .kernels = ForFloats(SolveCpu)});
}

}  // namespace scull::core
