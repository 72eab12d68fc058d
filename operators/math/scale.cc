#include "operators/math/scale.h"
#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "framework/op/tile_rule.h"
#include "framework/program/autodiff/gradient_builder.h"
#include "operators/cpu/elementwise.h"
#include "operators/scalar_input.h"
#include "operators/stored_elements.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace scaling {
namespace {

std::any Parse(const Attributes& attrs) {
  return Params{attrs.Double("scale", 1), attrs.Double("bias", 0), attrs.Bool("bias_after_scale", true)};
}

void InferShape(ShapeContext& ctx) {
  ctx.RequireElements(kScaleTensor, 1);
  ctx.RequireElements(kBiasTensor, 1);
  InferSameType(ctx);
}

// For integers, the scale and bias are truncated first.
template <typename T>
void Scale(const KernelContext& ctx, const T* in, T* out, Tile tile) {
  const auto& params = ctx.params<Params>();
  const T scale = Convert<T>(ScalarInputOr(ctx, kScaleTensor, params.scale));
  const T bias = Convert<T>(ScalarInputOr(ctx, kBiasTensor, params.bias));
  const T offset = params.bias_after_scale ? bias : Times(scale, bias);
  if constexpr (std::is_same_v<T, float>) {
    ApplyActivation({.slope = scale, .offset = offset}, tile.size(), in + tile.begin, out + tile.begin);
  } else {
    for (int64_t i = tile.begin; i < tile.end; ++i) out[i] = Plus(Times(scale, in[i]), offset);
  }
}

template <typename T>
void ScaleCpu(const KernelContext& ctx) {
  const StoredElements<T> stored = PrepareStored<T>(ctx);
  ParallelForElements(ctx.team(), stored.count, kStreamedElementNs, [&](int64_t begin, int64_t end) {
    Scale(ctx, stored.in, stored.out, {begin, end});
  });
}

void MakeGradient(GradientBuilder& builder) {
  OpDesc op = builder.Mirrored();
  op.attrs.Set("bias", 0.0);
  op.inputs.erase("BiasTensor");
  builder.Emit(std::move(op));
}

constexpr TileRule kTiles =
    ElementwiseTiles([](const KernelContext& ctx, Tile tile) { Scale(ctx, ctx.Input(kX), ctx.Output(0), tile); });

}  // namespace
}  // namespace scaling

void AddScaleOp(OpRegistry& registry) {
  using namespace scaling;
  registry.Add(
      {.type = "scale",
       .doc = "scale * X + bias, or scale * (X + bias).",
       .inputs = {{"X", kImage | kSparse}, {"ScaleTensor", kOptional | kAnyType}, {"BiasTensor", kOptional | kAnyType}},
       .outputs = {{"Out", kImage}},
       .parse = Parse,
       .infer_shape = InferShape,
       .make_gradient = MakeGradient,
       .in_place = {{kX, 0}},
       .tiles = &kTiles,
       .kernels = SCULL_ALL_KERNELS(ScaleCpu)});
}

}  // namespace scull::core
