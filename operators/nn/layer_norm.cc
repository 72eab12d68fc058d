// Each row of X is a channel while it is normalised, and each column while it is scaled.
#include "operators/nn/layer_norm.h"
#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "framework/op/tile_rule.h"
#include "operators/cpu/parallel.h"
#include "operators/cpu/row_norm.h"
#include "operators/nn/normalize.h"
#include "operators/typed_kernels.h"
#include "platform/memory/scratch.h"

namespace scull::core {
namespace layer_norm {
namespace {

void Resolve(OpDesc& op, Release release) {
  op.attrs.Set("scull.flat_statistics", int64_t{release == Release::k1_8 ? 1 : 0});
}

std::any Parse(const Attributes& attrs) {
  const float epsilon = attrs.Float("epsilon", 1e-5F);
  Require(epsilon >= 0 && epsilon <= 0.001F, "epsilon is {}; as in Paddle, it must be from 0 to 0.001", epsilon);
  return Params{attrs.Int("begin_norm_axis", 1), epsilon, attrs.Bool("scull.flat_statistics", false)};
}

// Sets the plan, and returns the statistics' shape.
Shape Plan(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  const Shape& x = ctx.InputShape(kX);
  const int axis = x.ResolveAxis(params.first_axis);
  const Matrix matrix{x.Product(0, axis), x.Product(axis, x.rank())};
  Require(matrix.columns > 0, "X is {}, which leaves nothing to normalise; use a larger input", x);
  for (const int slot : {kScale, kBias}) ctx.RequireElements(slot, matrix.columns);
  ctx.SetPlan(matrix);
  return params.flat_statistics ? Shape{matrix.rows} : x.Axes(0, axis);
}

void InferShape(ShapeContext& ctx) {
  const TensorType statistics{ctx.InputType(kX).dtype, Plan(ctx)};
  InferSameShape(ctx);
  for (const int slot : {kMeanOut, kVarianceOut}) ctx.SetOutputType(slot, statistics);
}

void InferGradientShape(ShapeContext& ctx) {
  const int64_t rows = Plan(ctx).numel();
  for (const int slot : {kMean, kVariance}) ctx.RequireElements(slot, rows);
  ctx.RequireShape(kYGradient, ctx.InputShape(kX));
  InferSameShape(ctx);
  const auto like = [&](int slot) {
    return TensorType{ctx.InputType(kX).dtype,
                      ctx.HasInput(slot) ? ctx.InputShape(slot) : Shape{ctx.plan<Matrix>().columns}};
  };
  ctx.SetOutputType(kScaleGradient, like(kScale));
  ctx.SetOutputType(kBiasGradient, like(kBias));
}

template <typename T>
void NormalizeRows(const KernelContext& ctx, int64_t first_row, const Matrix& part) {
  const Scratch<T> own(2 * part.rows);
  T* means = ctx.HasOutput(kMeanOut) ? ctx.Output<T>(kMeanOut) + first_row : own.data();
  T* variances = ctx.HasOutput(kVarianceOut) ? ctx.Output<T>(kVarianceOut) + first_row : own.data() + part.rows;
  const T* x = ctx.Input<T>(kX) + first_row * part.columns;
  T* y = ctx.Output<T>(kY) + first_row * part.columns;
  if constexpr (std::is_same_v<T, float>) {
    if (part.columns <= kLongestNormedRow) {
      return NormalizeEachRow({part.rows, part.columns, ctx.params<Params>().epsilon, x, ctx.Input(kScale),
                               ctx.Input(kBias), y, means, variances});
    }
  }
  Moments(ctx.team(), part.ByRow(), part.rows, x, means, variances);
  Normalize<T>(ctx.team(), part.ByRow(), part.rows, {means, variances, ctx.params<Params>().epsilon}, x, y);
  if (ctx.HasInput(kScale) || ctx.HasInput(kBias)) {
    MapChannels<T>(ctx.team(), part.ByColumn(), {{y}, ctx.Input<T>(kScale), ctx.Input<T>(kBias)}, y);
  }
}

// A few rows at a time, so that they stay in the cache through all the passes.
template <typename T>
void NormalizeInBlocks(const KernelContext& ctx, int64_t begin, int64_t end) {
  constexpr int64_t kCachedElements = 4096;
  const int64_t columns = ctx.plan<Matrix>().columns;
  const int64_t step = CeilDiv(kCachedElements, columns);
  for (int64_t row = begin; row < end; row += step) NormalizeRows<T>(ctx, row, {std::min(step, end - row), columns});
}

template <typename T>
void LayerNormCpu(const KernelContext& ctx) {
  const auto& matrix = ctx.plan<Matrix>();
  ctx.team().ParallelFor(matrix.rows, 3 * static_cast<double>(matrix.columns) * kStreamedElementNs,
                         [&](int64_t begin, int64_t end) { NormalizeInBlocks<T>(ctx, begin, end); });
}

constexpr TileRule kTiles{.grain = [](const OpContext& ctx) { return ctx.plan<Matrix>().columns; },
                          .reads = [](const OpContext& ctx, int slot, int index,
                                      Tile tile) { return slot == kX ? tile : WholeInput(ctx, slot, index); },
                          .run =
                              [](const KernelContext& ctx, Tile tile) {
                                const int64_t columns = ctx.plan<Matrix>().columns;
                                NormalizeInBlocks<float>(ctx, tile.begin / columns, tile.end / columns);
                              }};

template <typename T>
void LayerNormGradientCpu(const KernelContext& ctx) {
  const auto& matrix = ctx.plan<Matrix>();
  const Centered<T> x{ctx.Input<T>(kX), ctx.Input<T>(kMean)};
  const T* y_gradient = ctx.Input<T>(kYGradient);
  const Scratch<T> units(matrix.rows);
  for (int64_t row = 0; row < matrix.rows; ++row) {
    units.data()[row] = InverseDeviation(ctx.Input<T>(kVariance)[row], ctx.params<Params>().epsilon);
  }
  const Scratch<T> work(matrix.rows * matrix.columns);
  if (ctx.HasOutput(kScaleGradient) || ctx.HasOutput(kBiasGradient)) {
    const Scratch<double> sums(matrix.columns);
    const Scratch<double> products(matrix.columns);
    MapChannels<T>(ctx.team(), matrix.ByRow(), {x, units.data()}, work.data());
    SumChannels<T>(ctx.team(), matrix.ByColumn(), {y_gradient}, {work.data()}, sums.data(), products.data());
    if (T* scales = ctx.Output<T>(kScaleGradient)) std::copy_n(products.data(), matrix.columns, scales);
    if (T* biases = ctx.Output<T>(kBiasGradient)) std::copy_n(sums.data(), matrix.columns, biases);
  }
  if (!ctx.HasOutput(kXGradient)) return;
  MapChannels<T>(ctx.team(), matrix.ByColumn(), {{y_gradient}, ctx.Input<T>(kScale)}, work.data());
  NormalizeGradient<T>(ctx.team(), matrix.ByRow(), matrix.rows, {x, units.data(), units.data(), nullptr, work.data()},
                       {ctx.Output<T>(kXGradient)});
}

}  // namespace
}  // namespace layer_norm

void AddLayerNormOps(OpRegistry& registry) {
  using namespace layer_norm;
  registry.Add({.type = "layer_norm",
                .doc = "Normalises over all axes from begin_norm_axis, and then scales and shifts each element.",
                .inputs = {"X", {"Scale", kOptional}, {"Bias", kOptional}},
                .outputs = {"Y", {"Mean", kOptional}, {"Variance", kOptional}},
                .resolve = Resolve,
                .parse = Parse,
                .infer_shape = InferShape,
                .flops = [](const OpContext& ctx) { return 8 * ctx.InputShape(kX).numel(); },
                .gradient = "layer_norm_grad",
                .in_place = {{kX, kY}},
                .tiles = &kTiles,
                .kernels = SCULL_FLOAT_KERNELS(LayerNormCpu)});
  registry.Add({.type = "layer_norm_grad",
                .doc = "The gradients of layer_norm.",
                .inputs = {"X", {"Scale", kOptional}, {"Bias", kOptional | kShapeOnly}, "Mean", "Variance", "Y@GRAD"},
                .outputs = {{"X@GRAD", kOptional}, {"Scale@GRAD", kOptional}, {"Bias@GRAD", kOptional}},
                .parse = Parse,
                .infer_shape = InferGradientShape,
                .flops = [](const OpContext& ctx) { return 14 * ctx.InputShape(kX).numel(); },
                .in_place = {{kYGradient, kXGradient}},
                .kernels = SCULL_FLOAT_KERNELS(LayerNormGradientCpu)});
}

}  // namespace scull::core
