#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/launch.h"
#include "operators/loss/cross_entropy.h"

namespace scull::core {
namespace {

using namespace cross_entropy;

// A thread for each sample.
struct SoftmaxAndLoss {
  Labels<> labels;
  const float* logits;
  float* softmax;
  float* loss;
  const char** fault;
  const char* bad_label;

  SCULL_HOST_DEVICE void operator()(int64_t sample) const {
    const int64_t first = labels.Position(sample, 0);
    const int64_t step = labels.shape.inner;
    const int64_t end = first + labels.shape.classes * step;
    float largest = logits[first];
    for (int64_t at = first; at < end; at += step) largest = fmaxf(largest, logits[at]);
    float sum = 0;
    for (int64_t at = first; at < end; at += step) {
      const float shifted = logits[at] - largest;
      sum += softmax[at] = expf(shifted < kSoftmaxFloor ? float{kSoftmaxFloor} : shifted);
    }
    for (int64_t at = first; at < end; at += step) softmax[at] /= sum;
    if (labels.IsValid(sample)) {
      loss[sample] = labels.Loss(sample, logits, largest, logf(sum));
    } else {
      loss[sample] = 0;
      *fault = bad_label;
    }
  }
};

struct LogitsGradient {
  Labels<> labels;
  const float* softmax;
  const float* loss_grad;
  float* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t inner = labels.shape.inner;
    const int64_t sample = index / inner / labels.shape.classes * inner + index % inner;
    const bool is_label = !labels.params.soft_label && labels.Hard(sample) == index / inner % labels.shape.classes;
    const float target = labels.params.soft_label ? labels.Soft(index) : is_label ? 1.0F : 0.0F;
    out[index] = labels.HasGradient(sample) ? (softmax[index] - target) * loss_grad[sample] : 0;
  }
};

Labels<> LabelsOnGpu(const KernelContext& ctx) {
  Require(!ctx.params<Params>().scores_are_probabilities, "the GPU's kernel needs use_softmax; run with --device=cpu");
  return Labels<>(ctx);
}

void ForwardGpu(const KernelContext& ctx) {
  constexpr const char* kBadLabel =
      "softmax_with_cross_entropy met a label that is not one of the classes; run with --device=cpu to see which";
  Launch(GpuOf(ctx), ctx.OutputShape(kLoss).numel(),
         SoftmaxAndLoss{LabelsOnGpu(ctx), ctx.Input(kScores), ctx.Output(kSoftmax), ctx.Output(kLoss),
                        GpuOf(ctx).fault(), kBadLabel});
}

void BackwardGpu(const KernelContext& ctx) {
  Launch(GpuOf(ctx), ctx.OutputShape(0).numel(),
         LogitsGradient{LabelsOnGpu(ctx), ctx.Input(kScores), ctx.Input(kLossGrad), ctx.Output(0)});
}

}  // namespace

void AddCrossEntropyKernels(OpRegistry& registry) {
  registry.AddKernel("softmax_with_cross_entropy", OnGpu(ForwardGpu));
  registry.AddKernel("softmax_with_cross_entropy_grad", OnGpu(BackwardGpu));
}

}  // namespace scull::core
