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
  Complaint bad_label;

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
      bad_label.Raise(sample, labels.Hard(sample), labels.shape.classes);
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

void ForwardGpu(const KernelContext& ctx) {
  constexpr const char* kBadLabel =
      "in a softmax_with_cross_entropy, label {} is {} but there are {} classes; it must be one of the classes";
  Launch(GpuOf(ctx), ctx.OutputShape(kLoss).numel(),
         SoftmaxAndLoss{Labels<>(ctx), ctx.Input(kScores), ctx.Output(kSoftmax), ctx.Output(kLoss),
                        GpuOf(ctx).ComplaintOf(kBadLabel)});
}

void BackwardGpu(const KernelContext& ctx) {
  Launch(GpuOf(ctx), ctx.OutputShape(0).numel(),
         LogitsGradient{Labels<>(ctx), ctx.Input(kScores), ctx.Input(kLossGrad), ctx.Output(0)});
}

bool TakesLogits(const OpContext& ctx) { return !ctx.params<Params>().scores_are_probabilities; }

struct ProbabilityLosses {
  Labels<> labels;
  const float* probabilities;
  float* loss;
  float* matches;  // May be null.
  Complaint bad_label;

  SCULL_HOST_DEVICE void operator()(int64_t sample) const {
    const auto surprise = [this](int64_t position) {
      constexpr float kInsteadOfInfinity = 1e20F;
      const float exact = -logf(probabilities[position]);
      return exact > kInsteadOfInfinity ? kInsteadOfInfinity : exact;
    };
    const bool is_valid = labels.IsValid(sample);
    if (!is_valid) bad_label.Raise(sample, labels.Hard(sample), labels.shape.classes);
    loss[sample] = is_valid ? labels.Weigh(sample, surprise) : 0;
    if (matches == nullptr) return;
    matches[sample] =
        is_valid && labels.HasGradient(sample) ? probabilities[labels.Position(sample, labels.Hard(sample))] : 0;
  }
};

struct ProbabilitiesGradient {
  Labels<> labels;
  bool has_only_matches;
  const float* probabilities;
  const float* loss_grad;
  float* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t sample = index / labels.shape.classes;
    const float slope = -loss_grad[sample] / probabilities[has_only_matches ? sample : index];
    if (labels.params.soft_label) {
      out[index] = labels.Soft(index) * slope;
    } else {
      out[index] = labels.HasGradient(sample) && labels.Hard(sample) == index % labels.shape.classes ? slope : 0;
    }
  }
};

template <bool kKeepsMatches>
void ProbabilityLossGpu(const KernelContext& ctx) {
  constexpr const char* kBadLabel =
      "in a cross_entropy or cross_entropy2, label {} is {} but there are {} classes; it must be one of the classes";
  Launch(GpuOf(ctx), ctx.OutputShape(kY).numel(),
         ProbabilityLosses{Labels<>(ctx), ctx.Input(kScores), ctx.Output(kY),
                           kKeepsMatches ? ctx.Output(kMatch) : nullptr, GpuOf(ctx).ComplaintOf(kBadLabel)});
}

template <bool kHasOnlyMatches>
void ProbabilityGradientGpu(const KernelContext& ctx) {
  Launch(
      GpuOf(ctx), ctx.OutputShape(0).numel(),
      ProbabilitiesGradient{Labels<>(ctx), kHasOnlyMatches, ctx.Input(kScores), ctx.Input(kLossGrad), ctx.Output(0)});
}

}  // namespace

void AddCrossEntropyKernels(OpRegistry& registry) {
  AddGpuKernel(registry, {"softmax_with_cross_entropy"}, {.run = ForwardGpu, .accepts = TakesLogits});
  AddGpuKernel(registry, {"softmax_with_cross_entropy_grad"}, {.run = BackwardGpu, .accepts = TakesLogits});
  AddGpuKernel(registry, {"cross_entropy"}, {.run = ProbabilityLossGpu<false>});
  AddGpuKernel(registry, {"cross_entropy2"}, {.run = ProbabilityLossGpu<true>});
  AddGpuKernel(registry, {"cross_entropy_grad"}, {.run = ProbabilityGradientGpu<false>});
  AddGpuKernel(registry, {"cross_entropy_grad2"}, {.run = ProbabilityGradientGpu<true>});
}

}  // namespace scull::core
