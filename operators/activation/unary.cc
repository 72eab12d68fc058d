#include "operators/activation/unary.h"

#include "operators/cpu/convert.h"
#include "operators/cpu/parallel.h"
#include "operators/typed_kernels.h"

namespace scull::core::unary {
namespace {

constexpr double kLibraryCallNs = 8;

template <typename T>
void MapValuesOf(const Params& params, const T* in, T* out, Tile tile) {
  const Unary& function = *params.function;
  if constexpr (std::is_same_v<T, float>) {
    if (function.vector)
      return ApplyFunction(*function.vector, params.constants[0], tile.size(), in + tile.begin, out + tile.begin);
  }
  for (int64_t i = tile.begin; i < tile.end; ++i) out[i] = function.value(in[i], params.constants);
}

template <typename T>
void MapValuesOf(const KernelContext& ctx, const Params& params, const T* in) {
  const bool in_vectors = std::is_same_v<T, float> && params.function->vector;
  ParallelForElements(ctx.team(), ctx.OutputShape(0).numel(), in_vectors ? kExponentialNs : kLibraryCallNs,
                      [&](int64_t begin, int64_t end) {
                        MapValuesOf(params, in, ctx.Output<T>(0), {begin, end});
                      });
}

template <typename T>
void MapSlopesOf(const KernelContext& ctx, const Params& params, Tile tile) {
  const Unary& function = *params.function;
  const T* gradient = ctx.Input<T>(kOutGrad) + tile.begin;
  const T* at = function.point == Point::kNone ? gradient : ctx.Input<T>(kPoint) + tile.begin;
  T* out = ctx.Output<T>(0) + tile.begin;
  if constexpr (std::is_same_v<T, float>) {
    if (function.vector_slope)
      return ApplySlope(*function.vector_slope, params.constants[0], tile.size(), at, gradient, out);
  }
  for (int64_t i = 0; i < tile.size(); ++i) out[i] = gradient[i] * function.slope(at[i], params.constants);
}

constexpr TileRule kValueTiles =
    ElementwiseTiles([](const KernelContext& ctx, Tile tile) { MapValues(ctx, ctx.params<Params>(), tile); });
constexpr TileRule kSlopeTiles =
    ElementwiseTiles([](const KernelContext& ctx, Tile tile) { MapSlopesOf<float>(ctx, ctx.params<Params>(), tile); });

template <typename T>
void IntegersCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  const int64_t count = ctx.OutputShape(0).numel();
  const T* in = ctx.Input<T>(0);
  if (params.function->integers_give_floats) {
    ConvertElements(ctx.team(), count, DataTypeOf<T>(), in, DataType::kFloat32, ctx.Output(0));
    return MapValuesOf(ctx, params, ctx.Output(0));
  }
  std::transform(in, in + count, ctx.Output<T>(0), params.function->on_integers);
}

EpilogueStage AsEpilogue(const OpContext& ctx) {
  const auto& [function, constants] = ctx.params<Params>();
  const bool is_silu = function->vector == VectorFunction::kSwish && constants[0] == 1;
  if (ctx.KernelDtype() != DataType::kFloat32 || !(is_silu || function->vector == VectorFunction::kGelu)) return {};
  const auto curve = is_silu ? Activation::kSilu : constants[0] != 0 ? Activation::kGeluByTanh : Activation::kGelu;
  return {.kind = EpilogueStage::kActivation, .constants = {.activation = {.curve = curve}}};
}

void InferFloatShape(ShapeContext& ctx) {
  const DataType dtype = ctx.InputType(0).dtype;
  ctx.SetOutput(0, ctx.InputShape(0), IsFloat(dtype) ? dtype : DataType::kFloat32);
}

}  // namespace

void InferGradShape(ShapeContext& ctx) {
  const Shape& shape = ctx.InputShape(ctx.HasInput(kPoint) ? kPoint : kOutGrad);
  if (shape.numel() != 1) ctx.RequireShape(kOutGrad, shape);
  ctx.RequireElements(kOutGrad, shape.numel());
  ctx.SetOutput(0, shape);
}

OpDef ForwardOp(const std::string& type, const std::string& doc) {
  return {.type = type,
          .doc = doc,
          .inputs = {{"X", kImage}},
          .outputs = {{"Out", kImage}},
          .infer_shape = InferSameShape,
          .in_place = {{0, 0}}};
}

OpDef GradientOp(const std::string& forward_type, Point point) {
  // Some releases hand over both X and Out.
  constexpr unsigned kUnused = kOptional | kShapeOnly;
  return {.type = forward_type + "_grad",
          .doc = "The gradient of " + forward_type + ".",
          .inputs = {{"Out@GRAD", kImage},
                     {point == Point::kOut ? "Out" : "X", point == Point::kNone ? kUnused : kImage},
                     {point == Point::kOut ? "X" : "Out", kUnused}},
          .outputs = {{"X@GRAD", kImage}},
          .infer_shape = InferGradShape,
          .in_place = {{kOutGrad, 0}}};
}

void MapValues(const KernelContext& ctx, const Params& params) {
  if (ctx.KernelDtype() == DataType::kFloat32) return MapValuesOf(ctx, params, ctx.Input<float>(0));
  MapValuesOf(ctx, params, ctx.Input<double>(0));
}

void MapValues(const KernelContext& ctx, const Params& params, Tile tile) {
  MapValuesOf(params, ctx.Input(0), ctx.Output(0), tile);
}

void MapSlopes(const KernelContext& ctx, const Params& params) {
  const bool is_float = ctx.KernelDtype() == DataType::kFloat32;
  const double element_ns = is_float && params.function->vector_slope ? kExponentialNs : kLibraryCallNs;
  ParallelForElements(ctx.team(), ctx.OutputShape(0).numel(), element_ns, [&](int64_t begin, int64_t end) {
    (is_float ? MapSlopesOf<float> : MapSlopesOf<double>)(ctx, params, {begin, end});
  });
}

std::any Parse(const Unary& function, const Attributes& attrs) {
  Params params{&function};
  std::ranges::transform(function.constants, params.constants.begin(), [&](const ConstantDef& constant) {
    return constant.name != nullptr ? attrs.Double(constant.name, constant.fallback) : constant.fallback;
  });
  return params;
}

void AddOps(OpRegistry& registry, const Unary& function, std::any (*parse)(const Attributes&)) {
  const auto complete = [&](OpDef op, KernelFunction kernel) {
    op.resolve = function.resolve;
    op.parse = parse;
    op.kernels = ForFloats(kernel);
    return op;
  };
  OpDef forward = complete(ForwardOp(function.type, function.doc),
                           [](const KernelContext& ctx) { MapValues(ctx, ctx.params<Params>()); });
  if (function.has_lower_case_slots) {
    forward.inputs[0].name = "x";
    forward.outputs[0].name = "out";
  }
  forward.tiles = &kValueTiles;
  forward.as_epilogue = AsEpilogue;
  if (function.integers_give_floats) forward.infer_shape = InferFloatShape;
  if (function.integers_give_floats || function.on_integers != nullptr) {
    forward.kernels.push_back({.dtype = DataType::kInt32, .run = IntegersCpu<int32_t>});
    forward.kernels.push_back({.dtype = DataType::kInt64, .run = IntegersCpu<int64_t>});
  }
  if (function.on_integers != nullptr)
    forward.kernels.push_back({.dtype = DataType::kUint8, .run = IntegersCpu<uint8_t>});
  if (function.slope != nullptr) {
    OpDef gradient = complete(GradientOp(function.type, function.point),
                              [](const KernelContext& ctx) { MapSlopes(ctx, ctx.params<Params>()); });
    gradient.tiles = &kSlopeTiles;
    forward.gradient = gradient.type;
    registry.Add(std::move(gradient));
  }
  registry.Add(std::move(forward));
}

}  // namespace scull::core::unary
