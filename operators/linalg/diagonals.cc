// Ops that read or write the diagonals of matrices.
#include <numeric>

#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/cpu/strided_copy.h"
#include "operators/index_walk.h"
#include "operators/scalar_math.h"
#include "operators/scalar_rank.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace diagonals {
namespace {

struct Params {
  int64_t offset;  // Above the main diagonal.
  int64_t row_axis;
  int64_t column_axis;
  double filler = 0;
  Shape scalar;
  bool sorts_axes = false;  // Before Paddle 3, the rows of a trace are on the earlier axis, whichever is named first.
};

Params ParseAxes(const Attributes& attrs, const char* rows, const char* columns, int64_t first) {
  constexpr int64_t kLargestOffset = int64_t{1} << 40;
  const Params params{attrs.Int("offset", 0),           attrs.Int(rows, first), attrs.Int(columns, first + 1),
                      attrs.Double("padding_value", 0), ScalarShape(attrs),     attrs.Bool("scull.sorts_axes", false)};
  Require(params.offset > -kLargestOffset && params.offset < kLargestOffset, "the offset is {}; no matrix is so large",
          params.offset);
  return params;
}

// The diagonals of a plain tensor as a strided view of it: the other axes, and then the one along a diagonal.
struct Diagonals {
  Diagonals(const Shape& whole, const Params& params) {
    int rows = whole.ResolveAxis(params.row_axis);
    int columns = whole.ResolveAxis(params.column_axis);
    if (params.sorts_axes && rows > columns) std::swap(rows, columns);
    Require(rows != columns, "both of its axes are {}; they must differ", rows);
    const Shape all = PlainStrides(whole);
    for (int axis = 0; axis < whole.rank(); ++axis) {
      if (axis == rows || axis == columns) continue;
      sizes.push_back(whole[axis]);
      strides.push_back(all[axis]);
    }
    const int64_t below = std::max<int64_t>(-params.offset, 0);
    const int64_t above = std::max<int64_t>(params.offset, 0);
    sizes.push_back(std::max<int64_t>(std::min(whole[rows] - below, whole[columns] - above), 0));
    strides.push_back(all[rows] + all[columns]);
    start = sizes.numel() > 0 ? below * all[rows] + above * all[columns] : 0;
  }

  Shape sizes;
  Shape strides;
  int64_t start = 0;
};

void InferRead(ShapeContext& ctx) {
  const Diagonals diagonals(ctx.InputShape(0), ctx.params<Params>());
  ctx.SetPlan(diagonals);
  ctx.SetOutput(0, diagonals.sizes);
}

template <typename T>
void ReadCpu(const KernelContext& ctx) {
  const auto& view = ctx.plan<Diagonals>();
  StridedCopy(ctx.team(), view.sizes, sizeof(T), ctx.Input<T>(0) + view.start, view.strides, ctx.Output<T>(0),
              PlainStrides(view.sizes));
}

void ResolveTrace(OpDesc& op, Release release) {
  ResolveScalarRank(op, release);
  for (const auto& [old_name, name] : {std::pair("dim1", "axis1"), std::pair("dim2", "axis2")}) {  // Paddle 1.8's.
    if (op.attrs.Has(old_name)) op.attrs.Set(name, op.attrs.Int(old_name, 0));
  }
  op.attrs.Set("scull.sorts_axes", int64_t{release == Release::k3_3 ? 0 : 1});
}

void InferTrace(ShapeContext& ctx) {
  const Diagonals diagonals(ctx.InputShape(0), ctx.params<Params>());
  ctx.SetPlan(diagonals);
  ctx.SetOutput(0, diagonals.sizes.rank() == 1 ? ctx.params<Params>().scalar
                                               : diagonals.sizes.Axes(0, diagonals.sizes.rank() - 1));
}

int64_t Summands(const OpContext& ctx) { return ctx.plan<Diagonals>().sizes.numel(); }

template <typename T>
void TraceCpu(const KernelContext& ctx) {
  const auto& view = ctx.plan<Diagonals>();
  T* out = ctx.Output<T>(0);
  std::fill_n(out, ctx.OutputShape(0).numel(), 0);
  ForEachIndex(view.sizes, [&](const Shape& index, int64_t at) {
    T& sum = out[at / view.sizes.back()];
    sum = Plus(sum, ctx.Input<T>(0)[std::inner_product(index.begin(), index.end(), view.strides.begin(), view.start)]);
  });
}

void InferEmbed(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  const Shape& x = ctx.InputShape(0);
  Require(x.rank() >= 1, "it is given a scalar; it needs a vector, or a batch of them");
  Shape out = Joined(x, {0});
  const std::array axes = {out.ResolveAxis(params.row_axis), out.ResolveAxis(params.column_axis)};
  Require(axes[0] != axes[1], "both of its axes are {}; they must differ", axes[0]);
  for (int axis = 0, next = 0; axis < out.rank(); ++axis)
    out[axis] = axis == axes[0] || axis == axes[1] ? x.back() + std::abs(params.offset) : x[next++];
  ctx.SetOutput(0, out);
  TensorType{.shape = out}.RequireValid();
  ctx.SetPlan(Diagonals(out, params));
}

template <typename T>
void WriteDiagonals(const KernelContext& ctx, const T* values) {
  const auto& view = ctx.plan<Diagonals>();
  StridedCopy(ctx.team(), view.sizes, sizeof(T), values, PlainStrides(view.sizes), ctx.Output<T>(0) + view.start,
              view.strides);
}

template <typename T>
void EmbedCpu(const KernelContext& ctx) {
  std::fill_n(ctx.Output<T>(0), ctx.OutputShape(0).numel(), Convert<T>(ctx.params<Params>().filler));
  WriteDiagonals(ctx, ctx.Input<T>(0));
}

void InferDiag(ShapeContext& ctx) {
  const int rank = ctx.InputShape(0).rank();
  Require(rank == 1 || rank == 2, "X has {} dimensions; it must have 1 or 2", rank);
  rank == 1 ? InferEmbed(ctx) : InferRead(ctx);
}

template <typename T>
void DiagCpu(const KernelContext& ctx) {
  ctx.InputShape(0).rank() == 1 ? EmbedCpu<T>(ctx) : ReadCpu<T>(ctx);
}

void InferFill(ShapeContext& ctx) {
  const Diagonals diagonals(ctx.InputShape(0), ctx.params<Params>());
  ctx.RequireElements(1, diagonals.sizes.numel());
  ctx.SetPlan(diagonals);
  InferSameShape(ctx);
}

template <typename T>
void FillCpu(const KernelContext& ctx) {
  std::copy_n(ctx.Input<T>(0), ctx.InputShape(0).numel(), ctx.Output<T>(0));
  WriteDiagonals(ctx, ctx.Input<T>(1));
}

}  // namespace
}  // namespace diagonals

void AddDiagonalOps(OpRegistry& registry) {
  using namespace diagonals;
  const auto of_first_axes = [](const Attributes& attrs) { return std::any(ParseAxes(attrs, "axis1", "axis2", 0)); };
  registry.Add({.type = "diagonal",
                .doc = "The diagonals of the matrices on two axes.",
                .inputs = {"Input"},
                .outputs = {"Out"},
                .parse = of_first_axes,
                .infer_shape = InferRead,
                .flops = NoFlops,
                .touched = TouchesWhatItWrites,
                .kernels = SCULL_ALL_KERNELS(ReadCpu)});
  registry.Add({.type = "trace",
                .doc = "The sums of the diagonals of the matrices on two axes.",
                .inputs = {"Input"},
                .outputs = {"Out"},
                .resolve = ResolveTrace,
                .parse = of_first_axes,
                .infer_shape = InferTrace,
                .flops = Summands,
                .touched = [](const OpContext& ctx, int /*slot*/) { return Summands(ctx); },
                .kernels = SCULL_NUMBER_KERNELS(TraceCpu)});
  registry.Add({.type = "diag_v2",
                .doc = "A matrix with the vector X as a diagonal, or a diagonal of the matrix X.",
                .inputs = {"X"},
                .outputs = {"Out"},
                .parse = of_first_axes,
                .infer_shape = InferDiag,
                .flops = NoFlops,
                .touched = TouchesWhatItWrites,
                .kernels = SCULL_ALL_KERNELS(DiagCpu)});
  registry.Add({.type = "diag_embed",
                .doc = "Matrices that have Input's rows as diagonals.",
                .inputs = {"Input"},
                .outputs = {"Out"},
                .parse = [](const Attributes& attrs) { return std::any(ParseAxes(attrs, "dim1", "dim2", -2)); },
                .infer_shape = InferEmbed,
                .kernels = SCULL_ALL_KERNELS(EmbedCpu)});
  registry.Add({.type = "fill_diagonal_tensor",
                .doc = "X, with Y as its diagonals.",
                .inputs = {"X", "Y"},
                .outputs = {"Out"},
                .parse = [](const Attributes& attrs) { return std::any(ParseAxes(attrs, "dim1", "dim2", 0)); },
                .infer_shape = InferFill,
                .kernels = SCULL_ALL_KERNELS(FillCpu)});
}

}  // namespace scull::core
