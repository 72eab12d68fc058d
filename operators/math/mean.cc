#include "operators/math/mean.h"

#include "framework/op_context.h"
#include "framework/op_registry.h"
#include "operators/cpu/elementwise.h"
#include "operators/cpu/reduce.h"
#include "operators/scalar_rank.h"

namespace scull::core {
namespace {

using namespace mean;

struct Params {
  std::vector<int64_t> axes;  // Empty for all.
  bool keep_axes = false;
  Shape scalar;
};

std::any ParseMean(const Attributes& attrs) { return Params{.scalar = ScalarShape(attrs)}; }

std::any ParseReduceMean(const Attributes& attrs) {
  return Params{attrs.Bool("reduce_all", false) ? std::vector<int64_t>() : attrs.Ints("dim", {0}),
                attrs.Bool("keep_dim", false), ScalarShape(attrs)};
}

// Returns the shape of the mean.
Shape MakePlan(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  const Shape& x = ctx.InputShape(kX);
  std::array<bool, kMaxRank> summed{};
  summed.fill(params.axes.empty() || x.rank() == 0);
  for (const int64_t axis : params.axes) summed[(x.rank() == 0 ? Shape{1} : x).ResolveAxis(axis)] = true;

  Shape kept;
  Shape out;
  Shape zeros;
  int64_t count = 1;
  for (int axis = 0; axis < x.rank(); ++axis) {
    kept.push_back(summed[axis] ? 1 : x[axis]);
    zeros.push_back(0);
    if (summed[axis]) count *= x[axis];
    if (!summed[axis] || params.keep_axes) out.push_back(kept[axis]);
  }
  ctx.SetPlan(Plan{Reduction::From(x, kept),
                   Broadcast::Over({.shape = x}, BroadcastStrides({.shape = kept}, kept), zeros),
                   1.0F / static_cast<float>(count)});
  return out.rank() == 0 ? params.scalar : out;
}

void InferShape(ShapeContext& ctx) { ctx.SetOutput(0, MakePlan(ctx)); }

void InferGradShape(ShapeContext& ctx) {
  ctx.RequireElements(kOutGrad, MakePlan(ctx).numel());
  InferSameShape(ctx);
}

void MeanCpu(const KernelContext& ctx) {
  const auto& plan = ctx.plan<Plan>();
  ReduceSum(ctx.team(), plan.sum, plan.scale, ctx.Input(kX), ctx.Output(0));
}

void MeanGradCpu(const KernelContext& ctx) {
  const auto& plan = ctx.plan<Plan>();
  ApplyBinary(ctx.team(), BinaryOp::kMultiply, plan.spread, ctx.Input(kOutGrad), &plan.scale, ctx.Output(0));
}

void AddWithGradient(OpRegistry& registry, const std::string& type, const char* doc,
                     std::any (*parse)(const Attributes&)) {
  registry.Add({.type = type,
                .doc = doc,
                .inputs = {"X"},
                .outputs = {"Out"},
                .resolve = ResolveScalarRank,
                .parse = parse,
                .infer_shape = InferShape,
                .flops = [](const OpContext& ctx) { return ctx.InputShape(kX).numel(); },
                .gradient = type + "_grad",
                .kernels = {{.run = MeanCpu}}});
  registry.Add({.type = type + "_grad",
                .doc = "The gradient of " + type + ".",
                .inputs = {{"X", kShapeOnly}, "Out@GRAD"},
                .outputs = {"X@GRAD"},
                .parse = parse,
                .infer_shape = InferGradShape,
                .kernels = {{.run = MeanGradCpu}}});
}

}  // namespace

void AddMeanOps(OpRegistry& registry) {
  AddWithGradient(registry, "mean", "The mean of all elements.", ParseMean);
  AddWithGradient(registry, "reduce_mean", "The mean over some axes.", ParseReduceMean);
}

}  // namespace scull::core
