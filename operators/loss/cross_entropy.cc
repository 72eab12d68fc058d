#include "operators/loss/cross_entropy.h"

#include "framework/op/op_registry.h"
#include "operators/cpu/elementwise.h"
#include "operators/cpu/parallel.h"
#include "operators/cpu/softmax.h"
#include "operators/typed_kernels.h"
#include "platform/memory/scratch.h"

namespace scull::core {
namespace softmax_entropy {
namespace {

using namespace cross_entropy;

void Resolve(OpDesc& op, Release release) {
  op.attrs.Set("scull.ignored_rows_have_gradient", int64_t{release == Release::k1_8 ? 1 : 0});
}

std::any Parse(const Attributes& attrs) {
  return Params{attrs.Int("axis", -1), attrs.Int("ignore_index", -100), attrs.Bool("soft_label", false),
                attrs.Bool("scull.ignored_rows_have_gradient", false), !attrs.Bool("use_softmax", true)};
}

// Returns the shape of the loss.
Shape MakePlan(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  const Shape& scores = ctx.InputShape(kScores);
  const int axis = scores.ResolveAxis(params.axis);
  Shape loss = scores;
  loss[axis] = 1;
  PlanClasses(ctx, scores, axis);
  ctx.RequireShape(kLabel, params.soft_label ? scores : loss);
  return loss;
}

void InferShape(ShapeContext& ctx) {
  ctx.SetOutput(kLoss, MakePlan(ctx));
  InferSameShape(ctx);
}

void InferGradShape(ShapeContext& ctx) {
  ctx.RequireElements(kLossGrad, MakePlan(ctx).numel());
  InferSameShape(ctx);
}

template <typename T>
void ForwardCpu(const KernelContext& ctx) {
  const Labels<T> labels(ctx);
  const T* scores = ctx.Input<T>(kScores);
  T* loss = ctx.Output<T>(kLoss);
  if (labels.params.scores_are_probabilities) {
    ParallelCopy(ctx.team(), ctx.Output<T>(kSoftmax), scores, ctx.InputType(kScores).bytes());
    return ProbabilityLoss(ctx, loss);
  }
  const Scratch<T> log_sums(2 * labels.shape.outer * labels.shape.inner);
  Softmax(ctx.team(), labels.shape, scores, ctx.Output<T>(kSoftmax), log_sums.data());
  ForEachSample(ctx, 5 + (labels.params.soft_label ? static_cast<double>(labels.shape.classes) : 0), [&](int64_t i) {
    loss[i] = labels.Loss(i, scores, log_sums.data()[2 * i], log_sums.data()[2 * i + 1]);
  });
}

template <typename Visit>
void ForEachElement(const KernelContext& ctx, const Visit& visit) {
  const Labels<> labels(ctx);
  ForEachSample(ctx, 5 + static_cast<double>(labels.shape.classes), [&](int64_t sample) {
    const int64_t first = labels.Position(sample, 0);
    for (int64_t c = 0; c < labels.shape.classes; ++c) visit(sample, first + c * labels.shape.inner);
  });
}

// (softmax - label) * the loss's gradient.
template <typename T>
void BackwardCpu(const KernelContext& ctx) {
  const Labels<T> labels(ctx);
  if (labels.params.scores_are_probabilities) return ProbabilityGradient<T>(ctx);
  const auto [outer, classes, inner] = labels.shape;
  const int64_t samples = outer * inner;
  const T* softmax = ctx.Input<T>(kScores);
  T* out = ctx.Output<T>(0);
  const Scratch<T> weights(samples);
  for (int64_t i = 0; i < samples; ++i) weights.data()[i] = labels.HasGradient(i) ? ctx.Input<T>(kLossGrad)[i] : 0;
  if (labels.params.soft_label) {
    return ForEachElement(
        ctx, [&](int64_t sample, int64_t at) { out[at] = (softmax[at] - labels.Soft(at)) * weights.data()[sample]; });
  }
  if constexpr (std::is_same_v<T, float>) {
    const TensorType scores{.shape = {outer, classes, inner}};
    ApplyBinary(ctx.team(), BinaryOp::kMultiply, Broadcast::Over(scores, scores.Strides(), {inner, 0, 1}), softmax,
                weights.data(), out);
  } else {
    ForEachElement(ctx, [&](int64_t sample, int64_t at) { out[at] = softmax[at] * weights.data()[sample]; });
  }
  for (int64_t i = 0; i < samples; ++i) {
    if (labels.IsClass(labels.Hard(i))) out[labels.Position(i, labels.Hard(i))] -= weights.data()[i];
  }
}

}  // namespace
}  // namespace softmax_entropy

void cross_entropy::PlanClasses(ShapeContext& ctx, const Shape& scores, int axis) {
  Require(scores[axis] > 0, "there are no classes; axis {} must not be empty", axis);
  const DataType label = ctx.InputType(kLabel).dtype;
  if (ctx.params<Params>().soft_label) {
    Require(label == ctx.KernelDtype(), "Label is {}; it must be {}", NameOf(label), NameOf(ctx.KernelDtype()));
  } else {
    Require(label == DataType::kInt64 || label == DataType::kInt32 || label == DataType::kUint8,
            "Label is {}; it must be int64, int32 or uint8", NameOf(label));
  }
  ctx.SetPlan(SoftmaxShape::Along(scores, axis));
}

void cross_entropy::ForEachSample(const KernelContext& ctx, double sample_ns, FunctionRef<void(int64_t)> visit) {
  const Labels<> labels(ctx);
  ctx.team().ParallelFor(labels.shape.outer * labels.shape.inner, sample_ns, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if (!labels.IsValid(i)) {
        Fail("label {} is {} but there are {} classes; it must be from 0 to {}", i, labels.Hard(i),
             labels.shape.classes, labels.shape.classes - 1);
      }
      visit(i);
    }
  });
}

void AddCrossEntropyOps(OpRegistry& registry) {
  using namespace softmax_entropy;
  registry.Add({.type = "softmax_with_cross_entropy",
                .doc = "A softmax, and each sample's cross-entropy against hard or soft labels.",
                .inputs = {"Logits", {"Label", kAnyType}},
                .outputs = {"Softmax", "Loss"},
                .parse = Parse,
                .infer_shape = InferShape,
                .flops = [](const OpContext& ctx) { return 5 * ctx.InputShape(kScores).numel(); },
                .gradient = "softmax_with_cross_entropy_grad",
                .kernels = SCULL_FLOAT_KERNELS(ForwardCpu)});
  registry.Add({.type = "softmax_with_cross_entropy_grad",
                .doc = "The gradient of softmax_with_cross_entropy's loss.",
                .inputs = {"Softmax", {"Label", kAnyType}, "Loss@GRAD"},
                .outputs = {"Logits@GRAD"},
                .resolve = Resolve,
                .parse = Parse,
                .infer_shape = InferGradShape,
                .in_place = {{kScores, 0}},
                .kernels = SCULL_FLOAT_KERNELS(BackwardCpu)});
}

}  // namespace scull::core
