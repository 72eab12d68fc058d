#include "operators/loss/cross_entropy.h"

#include "framework/op_registry.h"
#include "operators/cpu/elementwise.h"
#include "operators/cpu/parallel.h"
#include "operators/cpu/softmax.h"
#include "platform/scratch.h"

namespace scull::core {
namespace {

using namespace cross_entropy;

void Resolve(OpDesc& op, Release release) {
  op.attrs.Set("scull.ignored_rows_have_gradient", int64_t{release == Release::k1_8 ? 1 : 0});
}

std::any Parse(const Attributes& attrs) {
  Require(attrs.Bool("use_softmax", true), "use_softmax=false is not supported");
  return Params{attrs.Int("axis", -1), attrs.Int("ignore_index", -100), attrs.Bool("soft_label", false),
                attrs.Bool("scull.ignored_rows_have_gradient", false)};
}

// Returns the shape of the loss.
Shape MakePlan(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  const Shape& scores = ctx.InputShape(kScores);
  const int axis = scores.ResolveAxis(params.axis);
  Require(scores[axis] > 0, "there are no classes; axis {} must not be empty", axis);
  Shape loss = scores;
  loss[axis] = 1;
  ctx.RequireShape(kLabel, params.soft_label ? scores : loss);
  const DataType label = ctx.InputType(kLabel).dtype;
  Require(params.soft_label ? label == DataType::kFloat32 : label == DataType::kInt64 || label == DataType::kInt32,
          "Label is {}; it must be {}", NameOf(label), params.soft_label ? "float32" : "int64 or int32");
  ctx.SetPlan(SoftmaxShape::Along(scores, axis));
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

void ForwardCpu(const KernelContext& ctx) {
  const Labels labels(ctx);
  const int64_t samples = labels.shape.outer * labels.shape.inner;
  const Scratch<float> log_sums(2 * samples);
  Softmax(ctx.team(), labels.shape, ctx.Input(kScores), ctx.Output(kSoftmax), log_sums.data());
  const double sample_ns = 5 + (labels.params.soft_label ? static_cast<double>(labels.shape.classes) : 0);
  ctx.team().ParallelFor(samples, sample_ns, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if (!labels.IsValid(i)) {
        Fail("label {} is {} but there are {} classes; it must be from 0 to {}", i, labels.Hard(i),
             labels.shape.classes, labels.shape.classes - 1);
      }
      ctx.Output(kLoss)[i] = labels.Loss(i, ctx.Input(kScores), log_sums.data()[2 * i], log_sums.data()[2 * i + 1]);
    }
  });
}

// (softmax - label) * the loss's gradient.
void BackwardCpu(const KernelContext& ctx) {
  const Labels labels(ctx);
  const auto [outer, classes, inner] = labels.shape;
  const int64_t samples = outer * inner;
  const float* softmax = ctx.Input(kScores);
  float* out = ctx.Output(0);
  const Scratch<float> weights(samples);
  for (int64_t i = 0; i < samples; ++i) weights.data()[i] = labels.HasGradient(i) ? ctx.Input(kLossGrad)[i] : 0;

  const Scratch<float> differences(labels.params.soft_label ? samples * classes : 0);
  if (labels.params.soft_label) {
    const float minus_one = -1;
    const Shape all = {1, samples * classes};
    ApplyBinary(ctx.team(), BinaryOp::kMultiply, {all, {0, 1}, {0, 0}}, ctx.Input(kLabel), &minus_one,
                differences.data());
    ApplyBinary(ctx.team(), BinaryOp::kAdd, {all, {0, 1}, {0, 1}}, differences.data(), softmax, differences.data());
    softmax = differences.data();
  }
  const TensorType scores{.shape = {outer, classes, inner}};
  ApplyBinary(ctx.team(), BinaryOp::kMultiply, Broadcast::Over(scores, scores.Strides(), {inner, 0, 1}), softmax,
              weights.data(), out);
  if (labels.params.soft_label) return;
  for (int64_t i = 0; i < samples; ++i) {
    if (labels.IsClass(labels.Hard(i))) out[labels.Position(i, labels.Hard(i))] -= weights.data()[i];
  }
}

}  // namespace

void AddCrossEntropyOps(OpRegistry& registry) {
  registry.Add({.type = "softmax_with_cross_entropy",
                .doc = "A softmax, and each sample's cross-entropy against hard or soft labels.",
                .inputs = {"Logits", {"Label", kAnyType}},
                .outputs = {"Softmax", "Loss"},
                .parse = Parse,
                .infer_shape = InferShape,
                .flops = [](const OpContext& ctx) { return 5 * ctx.InputShape(kScores).numel(); },
                .gradient = "softmax_with_cross_entropy_grad",
                .kernels = {{.run = ForwardCpu}}});
  registry.Add({.type = "softmax_with_cross_entropy_grad",
                .doc = "The gradient of softmax_with_cross_entropy's loss.",
                .inputs = {"Softmax", {"Label", kAnyType}, "Loss@GRAD"},
                .outputs = {"Logits@GRAD"},
                .resolve = Resolve,
                .parse = Parse,
                .infer_shape = InferGradShape,
                .in_place = {{kScores, 0}},
                .kernels = {{.run = BackwardCpu}}});
}

}  // namespace scull::core
