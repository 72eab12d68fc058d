#include <cmath>

#include "operators/activation/unary.h"
#include "operators/scalar_input.h"
#include "operators/scalar_math.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace pow {
namespace {

using namespace unary;

Unary PowerOf(double factor) {
  Unary power{.value = [](double x, const Constants& c) { return std::pow(x, c[0]); },
              .slope = [](double x, const Constants& c) { return c[0] == 0 ? 0 : c[0] * std::pow(x, c[0] - 1); }};
  if (factor == 2) power.vector_slope = VectorSlope::kSquare;
  if (factor == 2) power.vector = VectorFunction::kSquare;
  if (factor == 3) power.vector = VectorFunction::kCube;
  if (factor == 0.5) power.vector = VectorFunction::kSqrt;
  if (factor == -0.5) power.vector = VectorFunction::kRsqrt;
  return power;
}

template <typename T>
void PowCpu(const KernelContext& ctx) {
  const double factor = ScalarInputOr(ctx, kForwardFactor, ctx.params<double>());
  if constexpr (std::is_integral_v<T>) {
    const T* x = ctx.Input<T>(0);
    std::transform(x, x + ctx.OutputShape(0).numel(), ctx.Output<T>(0),
                   [&](T base) { return Convert<T>(std::pow(base, std::trunc(factor))); });
  } else {
    const Unary power = PowerOf(factor);
    MapValues(ctx, {&power, {factor}});
  }
}

constexpr TileRule kTiles = ElementwiseTiles([](const KernelContext& ctx, Tile tile) {
  const double factor = ScalarInputOr(ctx, kForwardFactor, ctx.params<double>());
  const Unary power = PowerOf(factor);
  MapValues(ctx, {&power, {factor}}, tile);
});

void PowGradCpu(const KernelContext& ctx) {
  const double factor = ScalarInputOr(ctx, kGradientFactor, ctx.params<double>());
  const Unary power = PowerOf(factor);
  MapSlopes(ctx, {&power, {factor}});
}

}  // namespace
}  // namespace pow

void AddPowOps(OpRegistry& registry) {
  using namespace pow;
  OpDef forward = ForwardOp("pow", "X to the power of `factor`.");
  OpDef gradient = GradientOp("pow", Point::kX);
  forward.gradient = gradient.type;
  forward.infer_shape = [](ShapeContext& ctx) {
    ctx.RequireElements(kForwardFactor, 1);
    InferSameShape(ctx);
  };
  gradient.infer_shape = [](ShapeContext& ctx) {
    ctx.RequireElements(kGradientFactor, 1);
    InferGradShape(ctx);
  };
  forward.tiles = &kTiles;
  forward.kernels = SCULL_NUMBER_KERNELS(PowCpu);
  gradient.kernels = {{.run = PowGradCpu}, {.dtype = DataType::kFloat64, .run = PowGradCpu}};
  for (OpDef* op : {&forward, &gradient}) {
    op->inputs.emplace_back("FactorTensor", kOptional | kAnyType);
    op->parse = [](const Attributes& attrs) { return std::any(attrs.Double("factor", 1)); };
    registry.Add(std::move(*op));
  }
}

}  // namespace scull::core
