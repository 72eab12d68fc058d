// Running results along an axis.
#include <cmath>

#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "framework/program/autodiff/gradient_builder.h"
#include "operators/cpu/broadcast_loop.h"
#include "operators/cpu/lines.h"
#include "operators/logistic.h"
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

template <typename T, typename Combine>
void Scan(const KernelContext& ctx, T start, const Combine& combine) {
  const auto& params = ctx.params<Params>();
  const auto& lines = ctx.plan<Lines>();
  ForEachLine(ctx.team(), lines, kScalarElementNs, [&](int64_t line) {
    const Line<const T> x = lines.Of(ctx.Input<T>(0), line);
    const Line<T> out = lines.Of(ctx.Output<T>(0), line);
    T sum = start;
    for (int64_t step = 0; step < lines.length; ++step) {
      const int64_t i = params.reverse ? lines.length - 1 - step : step;
      const T before = sum;
      sum = combine(sum, x[i]);
      out[i] = params.exclusive ? before : sum;
    }
  });
}

template <typename T>
void CumsumCpu(const KernelContext& ctx) {
  Scan<T>(ctx, 0, [](T sum, T x) { return Plus(sum, x); });
}

template <typename T>
void CumprodCpu(const KernelContext& ctx) {
  Scan<T>(ctx, 1, [](T product, T x) { return Times(product, x); });
}

template <typename T>
void LogCumsumExpCpu(const KernelContext& ctx) {
  Scan<T>(ctx, std::numeric_limits<T>::lowest(), LogSum<T>);
}

struct ExtremeParams {
  int64_t axis;
  DataType index_dtype;
  bool is_max;
};

template <bool IsMax>
std::any ParseExtreme(const Attributes& attrs) {
  const DataType dtype = attrs.Has("dtype") ? attrs.Dtype("dtype") : DataType::kInt64;
  Require(dtype == DataType::kInt64 || dtype == DataType::kInt32, "dtype is {}; it must be int64 or int32",
          NameOf(dtype));
  return ExtremeParams{attrs.Int("axis", -1), dtype, IsMax};
}

void InferExtreme(ShapeContext& ctx) {
  const auto& params = ctx.params<ExtremeParams>();
  ctx.SetPlan(Lines::Along(ctx.InputShape(0), params.axis).WithoutEmpty());
  ctx.SetOutput(0, ctx.InputShape(0));
  ctx.SetOutput(1, ctx.InputShape(0), params.index_dtype);
}

// Of equal elements the last counts, and a NaN beats any number.
template <typename T>
void RunningExtremeCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<ExtremeParams>();
  const auto& lines = ctx.plan<Lines>();
  ForEachLine(ctx.team(), lines, kScalarElementNs, [&](int64_t line) {
    const Line<const T> x = lines.Of(ctx.Input<T>(0), line);
    for (int64_t i = 0, best = 0; i < lines.length; ++i) {
      if (IsNaN(x[i]) || (params.is_max ? x[i] >= x[best] : x[i] <= x[best])) best = i;
      lines.Of(ctx.Output<T>(0), line)[i] = x[best];
      if (params.index_dtype == DataType::kInt64) {
        lines.Of(ctx.Output<int64_t>(1), line)[i] = best;
      } else {
        lines.Of(ctx.Output<int32_t>(1), line)[i] = static_cast<int32_t>(best);
      }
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
  registry.Add({.type = "cumprod",
                .doc = "The running product along an axis.",
                .inputs = {"X"},
                .outputs = {"Out"},
                .resolve = [](OpDesc& op, Release /*release*/) { op.attrs.Set("axis", op.attrs.Int("dim", -1)); },
                .parse = Parse,
                .infer_shape = InferShape,
                .kernels = SCULL_NUMBER_KERNELS(CumprodCpu)});
  registry.Add({.type = "logcumsumexp",
                .doc = "The logarithm of the running sum of exponentials.",
                .inputs = {"X"},
                .outputs = {"Out"},
                .parse = Parse,
                .infer_shape = InferShape,
                .kernels = SCULL_FLOAT_KERNELS(LogCumsumExpCpu)});
  for (const bool is_max : {true, false}) {
    registry.Add({.type = is_max ? "cummax" : "cummin",
                  .doc = fmt::format("The running {} along an axis, and where it is.", is_max ? "maximum" : "minimum"),
                  .inputs = {"x"},
                  .outputs = {"out", "indices"},
                  .parse = is_max ? ParseExtreme<true> : ParseExtreme<false>,
                  .infer_shape = InferExtreme,
                  .kernels = SCULL_NUMBER_KERNELS(RunningExtremeCpu)});
  }
}

}  // namespace scull::core
