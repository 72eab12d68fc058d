#include "operators/activation/softmax_line.h"
#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/packs.h"
#include "operators/cuda/reductions.h"
#include "operators/loss/cross_entropy.h"

namespace scull::core {
namespace cross_entropy {
namespace {

struct SoftmaxAndLoss {
  Labels<> labels;
  float* probabilities;
  float* losses;
  Complaint bad_label;

  SCULL_HOST_DEVICE void operator()(const HeldLine<Stored<>>& line) const {
    const int64_t sample = line.number();
    const bool is_soft = labels.params.soft_label;
    const bool is_counted = line.exists() && !is_soft && labels.Hard(sample) != labels.params.ignore_index;
    const int64_t label = is_counted ? labels.Hard(sample) : -1;
    const LineSoftmax softmax(line);
    const float loss = line.Fold<Sum<float>>([&](int64_t row, float logit) {
      return is_soft        ? -labels.Soft(line.IndexOf(row)) * softmax.LogOf(logit)
             : row == label ? -softmax.LogOf(logit)
                            : 0;
    });
    line.ForEach([&](int64_t row, float logit) { probabilities[line.IndexOf(row)] = softmax.Of(logit); });
    if (!line.leads()) return;
    losses[sample] = loss;
    if (is_counted && !labels.IsClass(label)) bad_label.Raise(sample, label, labels.shape.classes);
  }
};

struct LogitsGradient {
  Labels<> labels;
  const float* softmax;
  const float* loss_grad;
  float* out;
  Divider inner = labels.shape.inner;
  Divider classes = labels.shape.classes;

  SCULL_HOST_DEVICE float Of(int64_t index, float probability) const {
    const auto [rest, column] = inner.Split(index);
    const auto [outer, label] = classes.Split(rest);
    const int64_t sample = outer * inner.size() + column;
    const float target = labels.params.soft_label ? labels.Soft(index) : labels.Hard(sample) == label ? 1.0F : 0.0F;
    return labels.HasGradient(sample) ? (probability - target) * loss_grad[sample] : 0;
  }
  template <int N>
  SCULL_HOST_DEVICE void At(int64_t index) const {
    const auto probabilities = Pack<N>::Load(softmax + index);
    Pack<N>::Of([&](int i) { return Of(index + i, probabilities[i]); }).Store(out + index);
  }
};

void ForwardGpu(const KernelContext& ctx) {
  constexpr const char* kBadLabel =
      "in a softmax_with_cross_entropy, label {} is {} but there are {} classes; it must be one of the classes";
  const Labels<> labels(ctx);
  LaunchLines(GpuOf(ctx), {labels.shape.outer, labels.shape.classes, labels.shape.inner}, Stored<>{ctx.Input(kScores)},
              SoftmaxAndLoss{labels, ctx.Output(kSoftmax), ctx.Output(kLoss), GpuOf(ctx).ComplaintOf(kBadLabel)});
}

void BackwardGpu(const KernelContext& ctx) {
  const LogitsGradient body{Labels<>(ctx), ctx.Input(kScores), ctx.Input(kLossGrad), ctx.Output(0)};
  LaunchPacks(GpuOf(ctx), ctx.OutputShape(0).numel(), HoldQuads(body.softmax, body.out), body);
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
  Divider classes = labels.shape.classes;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const auto [sample, label] = classes.Split(index);
    const float slope = -loss_grad[sample] / probabilities[has_only_matches ? sample : index];
    if (labels.params.soft_label) {
      out[index] = labels.Soft(index) * slope;
    } else {
      out[index] = labels.HasGradient(sample) && labels.Hard(sample) == label ? slope : 0;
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
}  // namespace cross_entropy

void AddCrossEntropyKernels(OpRegistry& registry) {
  using namespace cross_entropy;
  AddGpuKernel(registry, {"softmax_with_cross_entropy"}, {.run = ForwardGpu, .accepts = TakesLogits});
  AddGpuKernel(registry, {"softmax_with_cross_entropy_grad"}, {.run = BackwardGpu, .accepts = TakesLogits});
  AddGpuKernel(registry, {"cross_entropy"}, {.run = ProbabilityLossGpu<false>});
  AddGpuKernel(registry, {"cross_entropy2"}, {.run = ProbabilityLossGpu<true>});
  AddGpuKernel(registry, {"cross_entropy_grad"}, {.run = ProbabilityGradientGpu<false>});
  AddGpuKernel(registry, {"cross_entropy_grad2"}, {.run = ProbabilityGradientGpu<true>});
}

}  // namespace scull::core
