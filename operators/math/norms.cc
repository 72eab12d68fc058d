#include <cmath>

#include "framework/op/op_registry.h"
#include "operators/cpu/lines.h"
#include "operators/math/binary_kernels.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace norms {
namespace {

struct Params {
  double order;
  std::optional<int64_t> axis;
  double epsilon;
  bool keep_axis;
};

std::any ParsePNorm(const Attributes& attrs) {
  return Params{.order = attrs.Double("porder", 2),
                .axis = attrs.Bool("asvector", false) ? std::nullopt : std::optional(attrs.Int("axis", -1)),
                .keep_axis = attrs.Bool("keepdim", false)};
}

std::any ParseNorm(const Attributes& attrs) {
  return Params{.axis = attrs.Int("axis", 1), .epsilon = attrs.Double("epsilon", 1e-10F), .keep_axis = true};
}

// Returns the shape of the norms.
Shape PlanLines(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  const Shape& x = ctx.InputShape(0);
  ctx.SetPlan(Lines::Along(x, params.axis));
  return ReducedShape(x, params.axis, params.keep_axis);
}

template <typename T, typename Step>
double Fold(Line<const T> x, int64_t length, double result, const Step& step) {
  for (int64_t i = 0; i < length; ++i) result = step(result, std::abs(static_cast<double>(x[i])));
  return result;
}

template <typename T>
double SumOfSquares(Line<const T> x, int64_t length) {
  return Fold(x, length, 0, [](double sum, double size) { return sum + size * size; });
}

template <typename T>
double PNorm(Line<const T> x, int64_t length, double order) {
  if (order == 2) return std::sqrt(SumOfSquares(x, length));
  if (order == 0) return Fold(x, length, 0, [](double count, double size) { return count + (size != 0 ? 1 : 0); });
  if (std::isinf(order))
    return order > 0 ? Fold(x, length, 0, Larger<double>) : Fold(x, length, -order, Smaller<double>);
  return std::pow(Fold(x, length, 0, [&](double sum, double size) { return sum + std::pow(size, order); }), 1 / order);
}

template <typename T>
void PNormCpu(const KernelContext& ctx) {
  const auto& lines = ctx.plan<Lines>();
  ForEachLine(ctx.team(), lines, kScalarElementNs, [&](int64_t line) {
    ctx.Output<T>(0)[line] = PNorm(lines.Of(ctx.Input<T>(0), line), lines.length, ctx.params<Params>().order);
  });
}

template <typename T>
void NormCpu(const KernelContext& ctx) {
  const Lines lines = ctx.HasOutput(1) ? ctx.plan<Lines>() : ctx.plan<Lines>().WithoutEmpty();
  ForEachLine(ctx.team(), lines, 2 * kScalarElementNs, [&](int64_t line) {
    const Line<const T> x = lines.Of(ctx.Input<T>(0), line);
    const Line<T> out = lines.Of(ctx.Output<T>(0), line);
    const T norm = std::sqrt(SumOfSquares(x, lines.length) + ctx.params<Params>().epsilon);
    for (int64_t i = 0; i < lines.length; ++i) out[i] = x[i] / norm;
    if (ctx.HasOutput(1)) ctx.Output<T>(1)[line] = norm;
  });
}

// In vectors and on all threads, since gradient clipping takes this of every parameter.
template <typename T>
T SumOfAllSquares(Team& team, int64_t count, const T* x) {
  const Scratch<T> squares(count);
  elementwise::Combine(team, elementwise::Multiply(), FlatLoop(count), x, x, squares.data());
  T sum = 0;
  SumMiddleAxis(team, 1, count, 1, 1, squares.data(), &sum);
  return sum;
}

template <typename T>
void SquaredNormCpu(const KernelContext& ctx) {
  *ctx.Output<T>(0) = SumOfAllSquares(ctx.team(), ctx.InputShape(0).numel(), ctx.Input<T>(0));
}

std::any ParseMaxNorm(const Attributes& attrs) {
  const double max_norm = attrs.Double("max_norm", 0);
  Require(max_norm > 0, "the attribute max_norm is {}; it must be positive", max_norm);
  return max_norm;
}

template <typename T>
void ClipByNormCpu(const KernelContext& ctx) {
  StoredElements<T> stored = PrepareStored<T>(ctx);
  if (ctx.InputType(0).form == Form::kSparseRows) {
    SumRepeatedRows<T>(ctx, [](T*, int64_t) {});
    stored.in = stored.out;
  }
  const T max_norm = ctx.params<double>();
  const T scale = max_norm / Larger(std::sqrt(SumOfAllSquares(ctx.team(), stored.count, stored.in)), max_norm);
  elementwise::Combine(ctx.team(), elementwise::Multiply(), FlatLoop(stored.count, 0), stored.in, &scale, stored.out);
}

template <int PerElement>
int64_t Flops(const OpContext& ctx) {
  return PerElement * StoredCount(ctx.InputType(0));
}

}  // namespace
}  // namespace norms

void AddNormOps(OpRegistry& registry) {
  using namespace norms;
  registry.Add({.type = "p_norm",
                .doc = "The norm of any order, along an axis or of all elements.",
                .inputs = {"X"},
                .outputs = {"Out"},
                .parse = ParsePNorm,
                .infer_shape = [](ShapeContext& ctx) { ctx.SetOutput(0, PlanLines(ctx)); },
                .flops = Flops<2>,
                .kernels = SCULL_FLOAT_KERNELS(PNormCpu)});
  registry.Add({.type = "norm",
                .doc = "X divided by its Euclidean norm along an axis.",
                .inputs = {"X"},
                .outputs = {"Out", {"Norm", kOptional}},
                .parse = ParseNorm,
                .infer_shape =
                    [](ShapeContext& ctx) {
                      InferSameShape(ctx);
                      ctx.SetOutput(1, PlanLines(ctx));
                    },
                .flops = Flops<3>,
                .in_place = {{0, 0}},
                .kernels = SCULL_FLOAT_KERNELS(NormCpu)});
  registry.Add({.type = "squared_l2_norm",
                .doc = "The sum of the squares of all elements.",
                .inputs = {"X"},
                .outputs = {"Out"},
                .infer_shape = [](ShapeContext& ctx) { ctx.SetOutput(0, {1}); },
                .flops = Flops<2>,
                .kernels = SCULL_FLOAT_KERNELS(SquaredNormCpu)});
  registry.Add({.type = "clip_by_norm",
                .doc = "X, scaled down if its Euclidean norm is above max_norm.",
                .inputs = {{"X", kSparse}},
                .outputs = {"Out"},
                .parse = ParseMaxNorm,
                .infer_shape = InferSameType,
                .flops = Flops<3>,
                .in_place = {{0, 0}},
                .kernels = SCULL_FLOAT_KERNELS(ClipByNormCpu)});
}

}  // namespace scull::core
