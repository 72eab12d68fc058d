#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "framework/program/autodiff/gradient_builder.h"
#include "operators/cpu/broadcast_loop.h"
#include "operators/cpu/lines.h"
#include "operators/scalar_math.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace cumsum {
namespace {

struct Params {
  int64_t axis;
  bool flatten;
  bool exclusive;
  bool reverse;
};

std::any Parse(const Attributes& attrs) {
  return Params{attrs.Int("axis", -1), attrs.Bool("flatten", false), attrs.Bool("exclusive", false),
                attrs.Bool("reverse", false)};
}

void InferShape(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  const Shape shape = params.flatten ? Shape{ctx.InputShape(0).numel()} : ctx.InputShape(0);
  ctx.SetPlan(Lines::Along(shape, params.axis).WithoutEmpty());
  ctx.SetOutput(0, shape);
}

template <typename T>
void CumsumCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  const auto& lines = ctx.plan<Lines>();
  ForEachLine(ctx.team(), lines, kScalarElementNs, [&](int64_t line) {
    const Line<const T> x = lines.Of(ctx.Input<T>(0), line);
    const Line<T> out = lines.Of(ctx.Output<T>(0), line);
    T sum = 0;
    for (int64_t step = 0; step < lines.length; ++step) {
      const int64_t i = params.reverse ? lines.length - 1 - step : step;
      const T before = sum;
      sum = Plus(sum, x[i]);
      out[i] = params.exclusive ? before : sum;
    }
  });
}

void MakeGradient(GradientBuilder& builder) {
  OpDesc op = builder.Mirrored();
  Require(!op.attrs.Bool("flatten", false), "scull has no gradient for it with flatten; reshape its input first");
  op.attrs.Set("reverse", int64_t{!op.attrs.Bool("reverse", false)});
  builder.Emit(std::move(op));
}

}  // namespace
}  // namespace cumsum

void AddCumsumOp(OpRegistry& registry) {
  using namespace cumsum;
  registry.Add({.type = "cumsum",
                .doc = "The running sum along an axis, from either end, with or without each element itself.",
                .inputs = {"X"},
                .outputs = {"Out"},
                .parse = Parse,
                .infer_shape = InferShape,
                .make_gradient = MakeGradient,
                .in_place = {{0, 0, /*broadcasts=*/true}},
                .kernels = SCULL_ALL_KERNELS(CumsumCpu)});
}

}  // namespace scull::core
