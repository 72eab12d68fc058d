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

void InferUnpack(ShapeContext& ctx) {
  const Matrices x = Matrices::In(ctx, kPacked);
  ctx.RequireShape(kSwaps, Joined(x.batch, {x.shorter()}));
  Require(ctx.InputType(kSwaps).dtype == DataType::kInt32, "Pivots must be int32, as lu gives them");
  ctx.SetOutput(0, Joined(x.batch, {x.rows, x.rows}));
  ctx.SetOutput(1, Joined(x.batch, {x.rows, x.shorter()}));
  ctx.SetOutput(2, Joined(x.batch, {x.shorter(), x.columns}));
}

void UnpackCpu(const KernelContext& ctx) {
  ForEachMatrix(ctx, [&](int64_t index, const Dense& x) {
    const int64_t steps = std::min(x.rows(), x.cols());
    Dense order = Dense::Identity(x.rows(), x.rows());
    for (int64_t k = 0; k < steps; ++k) {
      const int64_t row = ctx.Input<int32_t>(kSwaps)[index * steps + k];
      Require(row >= 1 && row <= x.rows(), "Pivots holds {}; it must be a row from 1 to {}", row, x.rows());
      order.col(k).swap(order.col(row - 1));
    }
    WriteMatrix(ctx, 0, index, order);
    WriteMatrix(ctx, 1, index, x.leftCols(steps).triangularView<Eigen::UnitLower>());
    WriteMatrix(ctx, 2, index, x.topRows(steps).triangularView<Eigen::Upper>());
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
}

}  // namespace scull::core
