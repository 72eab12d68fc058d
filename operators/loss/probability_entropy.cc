// Cross-entropy of scores that are probabilities already.
#include "framework/op/op_registry.h"
#include "operators/cpu/parallel.h"
#include "operators/loss/cross_entropy.h"
#include "operators/rows.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace cross_entropy {

template <typename T>
void ProbabilityLoss(const KernelContext& ctx, T* loss) {
  constexpr T kInsteadOfInfinity = 1e20;
  const Labels<T> labels(ctx);
  const T* probabilities = ctx.Input<T>(kScores);
  const auto surprise = [&](int64_t position) {
    return std::clamp(-std::log(probabilities[position]), -kInsteadOfInfinity, kInsteadOfInfinity);
  };
  ForEachSample(ctx, 10 * (labels.params.soft_label ? static_cast<double>(labels.shape.classes) : 1),
                [&](int64_t i) { loss[i] = labels.Weigh(i, surprise); });
}

template <typename T>
void ProbabilityGradient(const KernelContext& ctx) {
  const Labels<T> labels(ctx);
  const T* probabilities = ctx.Input<T>(kScores);
  T* out = ctx.Output<T>(0);
  ForEachSample(ctx, 5 + static_cast<double>(labels.shape.classes), [&](int64_t i) {
    const T gradient = -ctx.Input<T>(kLossGrad)[i];
    const bool soft = labels.params.soft_label;
    const int64_t label = !soft && labels.Hard(i) != labels.params.ignore_index ? labels.Hard(i) : -1;
    for (int64_t c = 0, at = labels.Position(i, 0); c < labels.shape.classes; ++c, at += labels.shape.inner) {
      out[at] = soft ? labels.Soft(at) * gradient / probabilities[at] : c == label ? gradient / probabilities[at] : 0;
    }
  });
}

template void ProbabilityLoss(const KernelContext&, float*);
template void ProbabilityLoss(const KernelContext&, double*);
template void ProbabilityGradient<float>(const KernelContext&);
template void ProbabilityGradient<double>(const KernelContext&);

}  // namespace cross_entropy

namespace probability_entropy {
namespace {

using namespace cross_entropy;

template <bool kTakesSoftLabels>
std::any Parse(const Attributes& attrs) {
  return Params{-1, attrs.Int("ignore_index", -100), kTakesSoftLabels && attrs.Bool("soft_label", false)};
}

// Returns the shape of the loss. Hard labels may lack the last axis, and then so does the loss.
Shape MakePlan(ShapeContext& ctx, const Shape& scores) {
  const int axis = scores.ResolveAxis(-1);
  PlanClasses(ctx, scores, axis);
  const bool soft = ctx.params<Params>().soft_label;
  Shape loss = scores.Axes(0, axis);
  if (soft || ctx.InputShape(kLabel).rank() != axis) loss.push_back(1);
  ctx.RequireShape(kLabel, soft ? scores : loss);
  return loss;
}

void InferShape(ShapeContext& ctx) { ctx.SetOutput(kY, MakePlan(ctx, ctx.InputShape(kScores))); }

void InferGradShape(ShapeContext& ctx) {
  ctx.RequireElements(kLossGrad, MakePlan(ctx, ctx.InputShape(kScores)).numel());
  InferSameShape(ctx);
}

// Unlike other ops' XShape, this one has its 0 at the end.
void InferShape2(ShapeContext& ctx) {
  InferShape(ctx);
  Shape shape = ctx.InputShape(kScores);
  shape.push_back(0);
  ctx.SetOutput(kXShape, shape);
  shape = shape.Axes(0, shape.rank() - 2);
  shape.push_back(1);
  ctx.SetOutputType(kMatch, {ctx.KernelDtype(), shape});
}

void InferGradShape2(ShapeContext& ctx) {
  const TensorType& saved = ctx.InputType(kSavedXShape);
  Require(saved.shape.rank() > 1, "XShape has the shape {}; it must come from cross_entropy2", saved.shape);
  const Shape scores = saved.shape.Axes(0, saved.shape.rank() - 1);
  const int64_t samples = MakePlan(ctx, scores).numel();
  ctx.RequireElements(kSavedMatch, samples);
  ctx.RequireElements(kLossGrad, samples);
  ctx.SetOutputType(0, {.dtype = saved.dtype, .shape = scores, .lod = saved.lod});
}

// A hard label picks one probability, and soft labels are as many as the probabilities.
int64_t LabelCount(const OpContext& ctx) { return ctx.InputShape(kLabel).numel(); }
int64_t TouchesOneForEachLabel(const OpContext& ctx, int /*slot*/) { return LabelCount(ctx); }

template <typename T>
void ForwardCpu(const KernelContext& ctx) {
  ProbabilityLoss(ctx, ctx.Output<T>(kY));
}

template <typename T>
void Forward2Cpu(const KernelContext& ctx) {
  ForwardCpu<T>(ctx);
  if (!ctx.HasOutput(kMatch)) return;
  const Labels<T> labels(ctx);
  ForEachSample(ctx, 5, [&](int64_t i) {
    ctx.Output<T>(kMatch)[i] = labels.HasGradient(i) ? ctx.Input<T>(kScores)[labels.Position(i, labels.Hard(i))] : 0;
  });
}

template <typename T>
void Backward2Cpu(const KernelContext& ctx) {
  const Labels<T> labels(ctx);
  T* out = ctx.Output<T>(0);
  ForEachSample(ctx, 5 + static_cast<double>(labels.shape.classes) * kStreamedElementNs, [&](int64_t i) {
    std::fill_n(out + labels.Position(i, 0), labels.shape.classes, T{0});
    if (!labels.HasGradient(i)) return;
    out[labels.Position(i, labels.Hard(i))] = -ctx.Input<T>(kLossGrad)[i] / ctx.Input<T>(kSavedMatch)[i];
  });
}

}  // namespace
}  // namespace probability_entropy

void AddProbabilityEntropyOps(OpRegistry& registry) {
  using namespace probability_entropy;
  const SlotDef label("Label", kAnyType);
  registry.Add({.type = "cross_entropy",
                .doc = "Each sample's cross-entropy, of probabilities against hard or soft labels.",
                .inputs = {"X", label},
                .outputs = {"Y"},
                .parse = Parse<true>,
                .infer_shape = InferShape,
                .flops = LabelCount,
                .touched = TouchesOneForEachLabel,
                .gradient = "cross_entropy_grad",
                .kernels = SCULL_FLOAT_KERNELS(ForwardCpu)});
  registry.Add({.type = "cross_entropy_grad",
                .doc = "The gradient of cross_entropy.",
                .inputs = {"X", label, "Y@GRAD"},
                .outputs = {"X@GRAD"},
                .parse = Parse<true>,
                .infer_shape = InferGradShape,
                .in_place = {{kScores, 0}},
                .kernels = SCULL_FLOAT_KERNELS(ProbabilityGradient)});
  registry.Add({.type = "cross_entropy2",
                .doc = "cross_entropy against hard labels, keeping only their probabilities for the gradient.",
                .inputs = {"X", label},
                .outputs = {"Y", {"MatchX", kOptional}, {"XShape", kOptional}},
                .parse = Parse<false>,
                .infer_shape = InferShape2,
                .touched = TouchesOneForEachLabel,
                .gradient = "cross_entropy_grad2",
                .kernels = SCULL_FLOAT_KERNELS(Forward2Cpu)});
  registry.Add({.type = "cross_entropy_grad2",
                .doc = "The gradient of cross_entropy2.",
                .inputs = {"MatchX", label, "Y@GRAD", {"XShape", kShapeOnly}},
                .outputs = {"X@GRAD"},
                .parse = Parse<false>,
                .infer_shape = InferGradShape2,
                .kernels = SCULL_FLOAT_KERNELS(Backward2Cpu)});
}

}  // namespace scull::core
