#include "framework/op/op_registry.h"
#include "operators/activation/softmax.h"
#include "operators/rows.h"
#include "operators/scalar_rank.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace nll_loss {
namespace {

enum { kX, kLabel, kClassWeights, kOutGrad, kSavedTotalWeight };
enum { kOut, kTotalWeight };

enum class Summary { kMean, kSum, kNone };

struct Params {
  int64_t ignore_index;
  Summary summary;
  Shape scalar;
};

std::any Parse(const Attributes& attrs) {
  return Params{attrs.Int("ignore_index", -100),
                static_cast<Summary>(attrs.Choice("reduction", {"mean", "sum", "none"})), ScalarShape(attrs)};
}

Shape LossShape(const ShapeContext& ctx) {
  const Shape& x = ctx.InputShape(kX);
  Require(x.rank() >= 2, "X has the shape {}; it must be [samples, classes, ...]", x);
  Shape samples = x.Axes(1, x.rank());
  samples[0] = x[0];
  IntegerInput::Check(ctx, kLabel, "Label");
  ctx.RequireElements(kLabel, samples.numel());
  ctx.RequireElements(kClassWeights, x[1]);
  const auto& params = ctx.params<Params>();
  return params.summary == Summary::kNone ? samples : params.scalar;
}

void InferShape(ShapeContext& ctx) {
  ctx.SetOutputType(kOut, {ctx.KernelDtype(), LossShape(ctx)});
  ctx.SetOutputType(kTotalWeight, {ctx.KernelDtype(), ctx.params<Params>().scalar});
}

void InferGradShape(ShapeContext& ctx) {
  ctx.RequireElements(kOutGrad, LossShape(ctx).numel());
  ctx.RequireElements(kSavedTotalWeight, 1);
  SetOutputLike(ctx, 0, kX);
}

int64_t TouchesOneForEachLabel(const OpContext& ctx, int /*slot*/) { return ctx.InputShape(kLabel).numel(); }

// Calls visit(sample, the position of its class in X, that class's weight) for the samples that are not ignored.
template <typename T, typename Visit>
void ForEachCounted(const KernelContext& ctx, const Visit& visit) {
  const auto [outer, classes, inner] = SoftmaxShape::Along(ctx.InputShape(kX), 1);
  const int64_t ignored = ctx.params<Params>().ignore_index;
  const IntegerInput labels(ctx, kLabel);
  for (int64_t i = 0; i < outer * inner; ++i) {
    const int64_t label = labels[i];
    if (label == ignored) continue;
    Require(label >= 0 && label < classes, "label {} is {} but there are {} classes; it must be from 0 to {}", i, label,
            classes, classes - 1);
    visit(i, (i / inner * classes + label) * inner + i % inner,
          ctx.HasInput(kClassWeights) ? ctx.Input<T>(kClassWeights)[label] : T{1});
  }
}

template <typename T>
void ForwardCpu(const KernelContext& ctx) {
  const Summary summary = ctx.params<Params>().summary;
  T* out = ctx.Output<T>(kOut);
  std::fill_n(out, ctx.OutputShape(kOut).numel(), T{0});
  double sum = 0;
  double total_weight = 0;
  ForEachCounted<T>(ctx, [&](int64_t sample, int64_t position, T weight) {
    const T loss = -ctx.Input<T>(kX)[position] * weight;
    if (summary == Summary::kNone) {
      out[sample] = loss;
    } else {
      sum += loss;
      total_weight += weight;
    }
  });
  if (summary != Summary::kNone)
    *out = static_cast<T>(summary == Summary::kMean && total_weight != 0 ? sum / total_weight : sum);
  if (ctx.HasOutput(kTotalWeight)) *ctx.Output<T>(kTotalWeight) = static_cast<T>(total_weight);
}

template <typename T>
void BackwardCpu(const KernelContext& ctx) {
  const Summary summary = ctx.params<Params>().summary;
  const T divisor = summary == Summary::kMean ? *ctx.Input<T>(kSavedTotalWeight) : 1;
  T* out = ctx.Output<T>(0);
  std::fill_n(out, ctx.OutputShape(0).numel(), T{0});
  ForEachCounted<T>(ctx, [&](int64_t sample, int64_t position, T weight) {
    out[position] = -ctx.Input<T>(kOutGrad)[summary == Summary::kNone ? sample : 0] * weight / divisor;
  });
}

}  // namespace
}  // namespace nll_loss

void AddNllLossOps(OpRegistry& registry) {
  using namespace nll_loss;
  registry.Add({.type = "nll_loss",
                .doc = "Minus the score of each sample's class, weighted by class: their mean, their sum, or each.",
                .inputs = {"X", {"Label", kAnyType}, {"Weight", kOptional}},
                .outputs = {"Out", {"Total_weight", kOptional}},
                .resolve = ResolveScalarRank,
                .parse = Parse,
                .infer_shape = InferShape,
                .flops = [](const OpContext& ctx) { return 2 * ctx.InputShape(kLabel).numel(); },
                .touched = TouchesOneForEachLabel,
                .gradient = "nll_loss_grad",
                .kernels = SCULL_FLOAT_KERNELS(ForwardCpu)});
  registry.Add({.type = "nll_loss_grad",
                .doc = "The gradient of nll_loss.",
                .inputs = {{"X", kShapeOnly}, {"Label", kAnyType}, {"Weight", kOptional}, "Out@GRAD", "Total_weight"},
                .outputs = {"X@GRAD"},
                .parse = Parse,
                .infer_shape = InferGradShape,
                .touched = TouchesOneForEachLabel,
                .kernels = SCULL_FLOAT_KERNELS(BackwardCpu)});
}

}  // namespace scull::core
