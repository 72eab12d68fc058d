// Norms of whole tensors and of slices.
#include <cmath>

#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/index_walk.h"
#include "operators/scalar_math.h"
#include "operators/scalar_rank.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace distances {
namespace {

// Gathers the p-norm of some numbers. 0 counts those that are not 0, and an infinity takes the extreme magnitude.
class Norm {
 public:
  explicit Norm(double p) : p_(p), sum_(p == -HUGE_VAL ? HUGE_VAL : 0) {}

  void Add(double x) {
    const double size = std::abs(x);
    sum_ = p_ == HUGE_VAL    ? Larger(sum_, size)
           : p_ == -HUGE_VAL ? Smaller(sum_, size)
                             : sum_ + (p_ == 0   ? (x != 0 ? 1 : 0)
                                       : p_ == 2 ? x * x
                                                 : std::pow(size, p_));
  }
  double value() const { return p_ == 0 || std::isinf(p_) ? sum_ : std::pow(sum_, 1 / p_); }

 private:
  double p_;
  double sum_;
};

struct DistanceParams {
  double p;
  Shape scalar;
};

void InferDistance(ShapeContext& ctx) {
  const Shape together = BroadcastTogether(ctx.InputShape(0), ctx.InputShape(1));
  TensorType{.shape = together}.RequireValid();
  ctx.SetPlan(together);
  ctx.SetOutput(0, ctx.params<DistanceParams>().scalar);
}

template <typename T>
void DistanceCpu(const KernelContext& ctx) {
  Norm norm(ctx.params<DistanceParams>().p);
  ForEachIndex(ctx.plan<Shape>(), [&](const Shape& index, int64_t /*at*/) {
    norm.Add(ctx.Input<T>(0)[BroadcastPosition(ctx.InputShape(0), index)] -
             ctx.Input<T>(1)[BroadcastPosition(ctx.InputShape(1), index)]);
  });
  *ctx.Output<T>(0) = static_cast<T>(norm.value());
}

// One for each element of `kept`, which has X's rank.
template <typename T>
std::vector<Norm> NormsOf(const KernelContext& ctx, const Shape& kept, double p) {
  std::vector<Norm> norms(kept.numel(), Norm(p));
  ForEachIndex(ctx.InputShape(0),
               [&](const Shape& index, int64_t at) { norms[BroadcastPosition(kept, index)].Add(ctx.Input<T>(0)[at]); });
  return norms;
}

struct FrobeniusParams {
  std::vector<int64_t> axes;  // None for all.
  bool keeps_axes;
  Shape scalar;
};

std::any ParseFrobenius(const Attributes& attrs) {
  return FrobeniusParams{attrs.Bool("reduce_all", false) ? std::vector<int64_t>() : attrs.Ints("dim"),
                         attrs.Bool("keep_dim", false), ScalarShape(attrs)};
}

void InferFrobenius(ShapeContext& ctx) {
  const auto& params = ctx.params<FrobeniusParams>();
  Shape kept = ctx.InputShape(0);
  Shape out;
  for (int axis = 0; axis < kept.rank(); ++axis) {
    const bool is_summed = params.axes.empty() || std::ranges::any_of(params.axes, [&](int64_t given) {
                             return kept.ResolveAxis(given) == axis;
                           });
    if (is_summed) kept[axis] = 1;
    if (!is_summed || params.keeps_axes) out.push_back(kept[axis]);
  }
  ctx.SetPlan(kept);
  ctx.SetOutput(0, out.rank() == 0 ? params.scalar : out);
}

template <typename T>
void FrobeniusCpu(const KernelContext& ctx) {
  std::ranges::transform(NormsOf<T>(ctx, ctx.plan<Shape>(), 2), ctx.Output<T>(0),
                         [](const Norm& norm) { return static_cast<T>(norm.value()); });
}

struct RenormParams {
  double p;
  int64_t axis;
  double most;
};

void InferRenorm(ShapeContext& ctx) {
  Shape kept = ctx.InputShape(0);
  const int own = kept.ResolveAxis(ctx.params<RenormParams>().axis);
  for (int axis = 0; axis < kept.rank(); ++axis)
    kept[axis] = axis == own && ctx.InputShape(0).numel() > 0 ? kept[axis] : 1;
  ctx.SetPlan(kept);
  InferSameShape(ctx);
}

template <typename T>
void RenormCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<RenormParams>();
  const auto& kept = ctx.plan<Shape>();
  std::vector<double> factors;
  for (const Norm& norm : NormsOf<T>(ctx, kept, params.p))
    factors.push_back(norm.value() > params.most ? params.most / norm.value() : 1);
  ForEachIndex(ctx.InputShape(0), [&](const Shape& index, int64_t at) {
    ctx.Output<T>(0)[at] = static_cast<T>(ctx.Input<T>(0)[at] * factors[BroadcastPosition(kept, index)]);
  });
}

}  // namespace
}  // namespace distances

void AddDistanceOps(OpRegistry& registry) {
  using namespace distances;
  registry.Add({.type = "dist",
                .doc = "The p-norm of X - Y.",
                .inputs = {"X", "Y"},
                .outputs = {"Out"},
                .resolve = ResolveScalarRank,
                .parse =
                    [](const Attributes& attrs) {
                      return std::any(DistanceParams{attrs.Double("p", 2), ScalarShape(attrs)});
                    },
                .infer_shape = InferDistance,
                .flops = OneFlopAnElement<2>,
                .kernels = SCULL_FLOAT_KERNELS(DistanceCpu)});
  registry.Add({.type = "frobenius_norm",
                .doc = "The root of the sum of squares over some axes.",
                .inputs = {"X"},
                .outputs = {"Out"},
                .resolve = ResolveScalarRank,
                .parse = ParseFrobenius,
                .infer_shape = InferFrobenius,
                .flops = OneFlopAnElement<>,
                .kernels = SCULL_FLOAT_KERNELS(FrobeniusCpu)});
  registry.Add(
      {.type = "renorm",
       .doc = "X, with each slice along an axis scaled down to a p-norm of max_norm at most.",
       .inputs = {"X"},
       .outputs = {"Out"},
       .parse =
           [](const Attributes& attrs) {
             return std::any(RenormParams{attrs.Double("p", 2), attrs.Int("axis", -1), attrs.Double("max_norm", 1)});
           },
       .infer_shape = InferRenorm,
       .kernels = SCULL_FLOAT_KERNELS(RenormCpu)});
}

}  // namespace scull::core
