#include "operators/math/reduce.h"

#include <cmath>

#include "framework/op/op_registry.h"
#include "operators/cpu/convert.h"
#include "operators/math/binary_kernels.h"
#include "operators/scalar_rank.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace reduce {
namespace {

void Resolve(OpDesc& op, Release release) {
  ResolveScalarRank(op, release);
  const bool is_sum = op.type == "reduce_sum";
  op.attrs.Set("scull.widens", int64_t{is_sum && release != Release::k1_8});
  op.attrs.Set("scull.shares_ties", int64_t{release == Release::k3_3});
  if (!is_sum) op.attrs.Erase("out_dtype");
  if (op.type == "reduce_any" || op.type == "reduce_all")
    op.attrs.Set("out_dtype", static_cast<int64_t>(DataType::kBool));
}

std::any ParseMean(const Attributes& attrs) { return Params{.scalar = ScalarShape(attrs)}; }

std::any Parse(const Attributes& attrs) {
  return Params{attrs.Bool("reduce_all", false) ? std::vector<int64_t>() : attrs.Ints("dim", {0}),
                attrs.Bool("keep_dim", false),
                ScalarShape(attrs),
                attrs.Int("out_dtype", -1) < 0 ? std::nullopt : std::optional(attrs.Dtype("out_dtype")),
                attrs.Bool("scull.widens", false),
                attrs.Bool("scull.shares_ties", false)};
}

std::any ParseLogSumExp(const Attributes& attrs) {
  return Params{attrs.Bool("reduce_all", false) ? std::vector<int64_t>() : attrs.Ints("axis", {0}),
                attrs.Bool("keepdim", false)};
}

// Returns the shape of the result.
Shape MakePlan(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  const Shape& x = ctx.InputShape(kX);
  std::array<bool, kMaxRank> reduced{};
  reduced.fill(params.axes.empty() || x.rank() == 0);
  for (const int64_t axis : params.axes) reduced[(x.rank() == 0 ? Shape{1} : x).ResolveAxis(axis)] = true;

  Shape kept;
  Shape out;
  Shape zeros;
  int64_t count = 1;
  for (int axis = 0; axis < x.rank(); ++axis) {
    kept.push_back(reduced[axis] ? 1 : x[axis]);
    zeros.push_back(0);
    if (reduced[axis]) count *= x[axis];
    if (!reduced[axis] || params.keep_axes) out.push_back(kept[axis]);
  }
  ctx.SetPlan(Plan{Reduction::From(x, kept),
                   Broadcast::Over({.shape = x}, BroadcastStrides({.shape = kept}, kept), zeros), count});
  return out.rank() == 0 ? params.scalar : out;
}

void InferShape(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  const DataType x = ctx.InputType(kX).dtype;
  const bool widens = params.widens && (x == DataType::kBool || x == DataType::kInt32);
  ctx.SetOutput(0, MakePlan(ctx), params.dtype.value_or(widens ? DataType::kInt64 : x));
}

void InferExtremeShape(ShapeContext& ctx) {
  InferShape(ctx);
  Require(ctx.plan<Plan>().count > 0 || ctx.OutputShape(0).numel() == 0,
          "X has the shape {}, and an empty axis has no extreme; feed at least one element", ctx.InputShape(kX));
}

void InferGradShape(ShapeContext& ctx) {
  const int64_t results = MakePlan(ctx).numel();
  ctx.RequireElements(kOutGrad, results);
  ctx.RequireElements(kOut, results);
  InferSameShape(ctx);
}

// An input's elements as T.
template <typename T>
class ConvertedInput {
 public:
  ConvertedInput(const KernelContext& ctx, int slot)
      : differs_(ctx.InputType(slot).dtype != DataTypeOf<T>()),
        converted_(differs_ ? ctx.InputShape(slot).numel() : 0),
        given_(ctx.Input<T>(slot)) {
    if (!differs_) return;
    ConvertElements(ctx.team(), ctx.InputShape(slot).numel(), ctx.InputType(slot).dtype, given_, DataTypeOf<T>(),
                    converted_.data());
  }

  const T* data() const { return differs_ ? converted_.data() : given_; }

 private:
  bool differs_;
  Scratch<T> converted_;
  const T* given_;
};

void ReduceAs(const KernelContext& ctx, ReduceOp op) {
  const DataType dtype = ctx.OutputType(0).dtype;
  VisitDataType(dtype, [&]<typename T>(T) {
    if constexpr (std::is_same_v<T, int8_t> || std::is_same_v<T, int16_t>) {
      Fail("this op does not give {}; cast its input to int32", NameOf(dtype));
    } else {
      Reduce(ctx.team(), op, ctx.plan<Plan>().reduction, ConvertedInput<T>(ctx, kX).data(), ctx.Output<T>(0));
    }
  });
}

template <ReduceOp Op>
std::vector<Kernel> Reducing() {
  return {{.dtype = std::nullopt, .run = [](const KernelContext& ctx) { ReduceAs(ctx, Op); }}};
}

template <typename T>
void MeanCpu(const KernelContext& ctx) {
  const auto& plan = ctx.plan<Plan>();
  T* out = ctx.Output<T>(0);
  if constexpr (std::is_integral_v<T>) {
    const int64_t results = ctx.OutputShape(0).numel();
    Require(plan.count > 0 || results == 0, "X is empty, and integers have no NaN for its mean; cast it to float32");
    Reduce(ctx.team(), ReduceOp::kSum, plan.reduction, ctx.Input<T>(kX), out);
    for (int64_t i = 0; i < results; ++i) out[i] /= plan.count;
  } else {
    ReduceSum(ctx.team(), plan.reduction, T{1} / plan.count, ctx.Input<T>(kX), out);
  }
}

// Only a mean over the last axes is cut.
constexpr TileRule kMeanTiles{.grain =
                                  [](const OpContext& ctx) {
                                    const Reduction& reduction = ctx.plan<Plan>().reduction;
                                    return int64_t{reduction.sizes.rank() == 2 && !reduction.first_is_summed};
                                  },
                              .reads = [](const OpContext& ctx, int slot, int index,
                                          Tile tile) { return MatchingParts(ctx, slot, index, tile, 1); },
                              .run =
                                  [](const KernelContext& ctx, Tile tile) {
                                    const int64_t count = ctx.plan<Plan>().count;
                                    SumMiddleAxis(ctx.team(), tile.size(), count, 1, 1 / static_cast<float>(count),
                                                  ctx.Input(kX) + tile.begin * count, ctx.Output(0) + tile.begin);
                                  }};

template <typename T>
void LogSumExpCpu(const KernelContext& ctx) {
  const auto& plan = ctx.plan<Plan>();
  const int64_t results = ctx.OutputShape(0).numel();
  const T* x = ctx.Input<T>(kX);
  T* out = ctx.Output<T>(0);
  const Scratch<T> shifts(results);
  const Scratch<T> powers(ctx.InputShape(kX).numel());
  Reduce(ctx.team(), ReduceOp::kMaximum, plan.reduction, x, shifts.data());
  std::replace_if(
      shifts.data(), shifts.data() + results, [](T shift) { return std::isinf(shift); }, 0);
  ForEachPoint(ctx.team(), plan.spread, [&](int64_t at, int64_t result, int64_t) {
    powers.data()[at] = std::exp(x[at] - shifts.data()[result]);
  });
  ReduceSum(ctx.team(), plan.reduction, 1, powers.data(), out);
  for (int64_t i = 0; i < results; ++i) out[i] = std::log(out[i]) + shifts.data()[i];
}

template <typename T>
void Spread(const KernelContext& ctx, T scale) {
  elementwise::Combine(ctx.team(), elementwise::Multiply(), ctx.plan<Plan>().spread,
                       ConvertedInput<T>(ctx, kOutGrad).data(), &scale, ctx.Output<T>(0));
}

template <typename T>
void SumGradCpu(const KernelContext& ctx) {
  Spread<T>(ctx, 1);
}

template <typename T>
void MeanGradCpu(const KernelContext& ctx) {
  Spread(ctx, T{1} / ctx.plan<Plan>().count);
}

template <typename T>
void ExtremeGradCpu(const KernelContext& ctx) {
  const auto& plan = ctx.plan<Plan>();
  const T* x = ctx.Input<T>(kX);
  const T* extremes = ctx.Input<T>(kOut);
  const T* gradient = ctx.Input<T>(kOutGrad);
  T* out = ctx.Output<T>(0);
  const bool shares = ctx.params<Params>().shares_ties;
  const Scratch<T> ties(shares ? ctx.InputShape(kOut).numel() : 0);
  if (shares) {
    ForEachPoint(ctx.team(), plan.spread,
                 [&](int64_t at, int64_t result, int64_t) { out[at] = x[at] == extremes[result] ? 1 : 0; });
    ReduceSum(ctx.team(), plan.reduction, 1, out, ties.data());
  }
  ForEachPoint(ctx.team(), plan.spread, [&](int64_t at, int64_t result, int64_t) {
    out[at] = x[at] == extremes[result] ? gradient[result] / (shares ? ties.data()[result] : 1) : 0;
  });
}

OpDef ReduceOpDef(const char* type, const char* doc, std::vector<Kernel> kernels,
                  void (*infer_shape)(ShapeContext&) = InferShape) {
  return {.type = type,
          .doc = doc,
          .inputs = {"X"},
          .outputs = {"Out"},
          .attribute_inputs = {{"AxisTensor", "dim"}, {"AxisTensorList", "dim"}},
          .resolve = Resolve,
          .parse = Parse,
          .infer_shape = infer_shape,
          .flops = [](const OpContext& ctx) { return ctx.InputShape(kX).numel(); },
          .kernels = std::move(kernels)};
}

void AddWithGradient(OpRegistry& registry, OpDef op, std::vector<SlotDef> inputs, std::vector<Kernel> kernels) {
  op.gradient = op.type + "_grad";
  registry.Add({.type = op.gradient,
                .doc = "The gradient of " + op.type + ".",
                .inputs = std::move(inputs),
                .outputs = {"X@GRAD"},
                .attribute_inputs = op.attribute_inputs,
                .resolve = Resolve,
                .parse = op.parse,
                .infer_shape = InferGradShape,
                .kernels = std::move(kernels)});
  registry.Add(std::move(op));
}

}  // namespace
}  // namespace reduce

void AddReduceOps(OpRegistry& registry) {
  using namespace reduce;
  using enum ReduceOp;
  const SlotDef x_shape = {"X", kShapeOnly};
  const SlotDef unused_out = {"Out", kOptional | kShapeOnly | kAnyType};
  OpDef mean = ReduceOpDef("mean", "The mean of all elements.", SCULL_FLOAT_KERNELS(MeanCpu));
  mean.parse = ParseMean;
  AddWithGradient(registry, std::move(mean), {x_shape, "Out@GRAD", unused_out}, SCULL_FLOAT_KERNELS(MeanGradCpu));
  OpDef mean_over_axes = ReduceOpDef("reduce_mean", "The mean over some axes.", SCULL_NUMBER_KERNELS(MeanCpu));
  mean_over_axes.tiles = &kMeanTiles;
  AddWithGradient(registry, std::move(mean_over_axes), {x_shape, "Out@GRAD", unused_out},
                  SCULL_FLOAT_KERNELS(MeanGradCpu));
  AddWithGradient(registry, ReduceOpDef("reduce_sum", "The sum over some axes.", Reducing<kSum>()),
                  {x_shape, {"Out@GRAD", kAnyType}, unused_out}, SCULL_FLOAT_KERNELS(SumGradCpu));
  AddWithGradient(registry,
                  ReduceOpDef("reduce_max", "The maximum over some axes.", Reducing<kMaximum>(), InferExtremeShape),
                  {"X", "Out@GRAD", "Out"}, SCULL_FLOAT_KERNELS(ExtremeGradCpu));
  AddWithGradient(registry,
                  ReduceOpDef("reduce_min", "The minimum over some axes.", Reducing<kMinimum>(), InferExtremeShape),
                  {"X", "Out@GRAD", "Out"}, SCULL_FLOAT_KERNELS(ExtremeGradCpu));
  registry.Add(ReduceOpDef("reduce_amax", "reduce_max, under another name.", Reducing<kMaximum>(), InferExtremeShape));
  registry.Add(ReduceOpDef("reduce_amin", "reduce_min, under another name.", Reducing<kMinimum>(), InferExtremeShape));
  OpDef log_sum = ReduceOpDef("logsumexp", "log(sum(exp(X))) over some axes.", SCULL_FLOAT_KERNELS(LogSumExpCpu));
  log_sum.parse = ParseLogSumExp;
  registry.Add(std::move(log_sum));
  registry.Add(ReduceOpDef("reduce_prod", "The product over some axes.", Reducing<kProduct>()));
  registry.Add(ReduceOpDef("reduce_any", "Whether any element is true, over some axes.", Reducing<kMaximum>()));
  registry.Add(ReduceOpDef("reduce_all", "Whether every element is true, over some axes.", Reducing<kMinimum>()));
}

}  // namespace scull::core
