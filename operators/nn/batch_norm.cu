#include "operators/cuda/copies.h"
#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/packs.h"
#include "operators/cuda/reductions.h"
#include "operators/nn/batch_norm.h"
#include "operators/nn/normalize.h"

namespace scull::core {
namespace batch_norm {
namespace {

struct Channels {
  Divider inner;
  Divider count;

  explicit Channels(const ChannelBlock& block) : inner(block.inner), count(block.channels) {}

  // A quad then has one channel, or four in a row.
  bool AllowQuads() const { return (inner.size() == 1 ? count : inner).size() % kQuad == 0; }
  SCULL_HOST_DEVICE int64_t At(int64_t index) const { return count.Remainder(inner.Quotient(index)); }
  template <int N>
  SCULL_HOST_DEVICE Pack<N> Load(const float* by_channel, int64_t channel, float absent = 0) const {
    if (inner.size() == 1) return Pack<N>::LoadOr(absent, by_channel, channel);
    return Pack<N>::Splat(by_channel != nullptr ? by_channel[channel] : absent);
  }
};

// A tensor less its channels' means.
struct Deviations {
  Channels channels;
  const float* x;
  const float* means;

  bool AllowQuads() const { return channels.AllowQuads() && HoldQuads(x, means); }
  SCULL_HOST_DEVICE float operator()(int64_t index) const { return x[index] - means[channels.At(index)]; }
  template <int N>
  SCULL_HOST_DEVICE Pack<N> Load(int64_t index, int64_t channel) const {
    const auto values = Pack<N>::Load(x + index);
    const auto centres = channels.Load<N>(means, channel);
    return Pack<N>::Of([&](int i) { return values[i] - centres[i]; });
  }
};

struct SquaredDeviations {
  Deviations deviations;

  SCULL_HOST_DEVICE float operator()(int64_t index) const { return deviations(index) * deviations(index); }
};

struct Normalize {
  Deviations deviations;
  const float* variances;
  float epsilon;
  const float* scales;
  const float* biases;
  float* out;

  template <int N>
  SCULL_HOST_DEVICE void At(int64_t index) const {
    const Channels& channels = deviations.channels;
    const int64_t c = channels.At(index);
    const auto deviation = deviations.Load<N>(index, c);
    const auto variance = channels.Load<N>(variances, c);
    const auto scale = channels.Load<N>(scales, c, 1);
    const auto bias = channels.Load<N>(biases, c);
    Pack<N>::Of([&](int i) {
      return deviation[i] * InverseDeviation(variance[i], epsilon) * scale[i] + bias[i];
    }).Store(out + index);
  }
};

// The outputs may be null, and may be the running statistics themselves.
struct KeepStatistics {
  float epsilon;
  float momentum;
  bool learns;
  const float* observed[2];
  const float* running[2];
  float* saved[2];
  float* updated[2];

  bool HasWork() const { return saved[0] || saved[1] || updated[0] || updated[1]; }
  SCULL_HOST_DEVICE void operator()(int64_t c) const {
    if (saved[0] != nullptr) saved[0][c] = observed[0][c];
    if (saved[1] != nullptr) saved[1][c] = InverseDeviation(observed[1][c], epsilon);
    for (int i = 0; i < 2; ++i) {
      if (updated[i] != nullptr)
        updated[i][c] = learns ? momentum * running[i][c] + (1 - momentum) * observed[i][c] : running[i][c];
    }
  }
};

struct FinishVariance {
  StoreScaled store;
  KeepStatistics keep;

  SCULL_HOST_DEVICE void operator()(int64_t c, float squares) const {
    store(c, squares);
    keep(c);
  }
};

// The output's gradient, and that times the deviation.
struct GradientTerms {
  Deviations deviations;
  const float* gradient;

  SCULL_HOST_DEVICE FloatPair operator()(int64_t index) const {
    return {gradient[index], gradient[index] * deviations(index)};
  }
};

// X's gradient is factor * the output's gradient + slope * the deviation + offset, with these three by channel.
struct Coefficients {
  float* factors;
  float* slopes;
  float* offsets;
};

struct FinishGradientSums {
  bool is_running;  // Then `spreads` are variances, and otherwise inverse deviations.
  float epsilon;
  float share;  // Of one element in its channel's mean.
  const float* spreads;
  const float* scales;
  Coefficients coefficients;
  float* scale_gradients;
  float* bias_gradients;

  SCULL_HOST_DEVICE void operator()(int64_t c, FloatPair sums) const {
    const float unit = is_running ? InverseDeviation(spreads[c], epsilon) : spreads[c];
    const float factor = coefficients.factors[c] = unit * (scales != nullptr ? scales[c] : 1);
    coefficients.slopes[c] = is_running ? 0 : -factor * unit * unit * sums.second * share;
    coefficients.offsets[c] = is_running ? 0 : -factor * sums.first * share;
    if (scale_gradients != nullptr) scale_gradients[c] = sums.second * unit;
    if (bias_gradients != nullptr) bias_gradients[c] = sums.first;
  }
};

struct InputGradient {
  GradientTerms terms;
  Coefficients coefficients;
  float* out;

  template <int N>
  SCULL_HOST_DEVICE void At(int64_t index) const {
    const Channels& channels = terms.deviations.channels;
    const int64_t c = channels.At(index);
    const auto gradient = Pack<N>::Load(terms.gradient + index);
    const auto deviation = terms.deviations.Load<N>(index, c);
    const auto factor = channels.Load<N>(coefficients.factors, c);
    const auto slope = channels.Load<N>(coefficients.slopes, c);
    const auto offset = channels.Load<N>(coefficients.offsets, c);
    Pack<N>::Of([&](int i) {
      return factor[i] * gradient[i] + (slope[i] * deviation[i] + offset[i]);
    }).Store(out + index);
  }
};

Reduction ByChannel(const ChannelBlock& block) {
  return Reduction::From({block.outer, block.channels, block.inner}, {1, block.channels, 1});
}

float ShareOf(const ChannelBlock& block) { return 1 / static_cast<float>(block.outer * block.inner); }

void BatchNormGpu(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  const auto& block = ctx.plan<ChannelBlock>();
  CudaDevice& gpu = GpuOf(ctx);
  const bool learns = !params.uses_running_statistics && !PassesThrough(ctx);
  const DeviceScratch<> batch(gpu, learns ? 2 * block.channels : 0);
  const Deviations deviations{Channels(block), ctx.Input(kX), learns ? batch.data() : ctx.Input(kMean)};
  const float* variances = learns ? batch.data() + block.channels : ctx.Input(kVariance);
  const KeepStatistics keep{params.epsilon,
                            params.momentum,
                            learns,
                            {deviations.means, variances},
                            {ctx.Input(kMean), ctx.Input(kVariance)},
                            {ctx.Output(kSavedMean), ctx.Output(kSavedVariance)},
                            {ctx.Output(kMeanOut), ctx.Output(kVarianceOut)}};
  if (learns) {  // In two passes, since a sum of squares would cancel where the mean is large.
    ReduceSum(gpu, ByChannel(block), ShareOf(block), deviations.x, batch.data());
    Fold<Sum<float>>(gpu, ByChannel(block), SquaredDeviations{deviations},
                     FinishVariance{{batch.data() + block.channels, ShareOf(block)}, keep});
  } else if (keep.HasWork()) {
    Launch(gpu, block.channels, keep);
  }
  if (PassesThrough(ctx)) return gpu.Copy(ctx.Output(kY), ctx.Input(kX), block.size() * sizeof(float));
  const Normalize body{deviations, variances, params.epsilon, ctx.Input(kScale), ctx.Input(kBias), ctx.Output(kY)};
  LaunchPacks(gpu, block.size(),
              deviations.AllowQuads() && HoldQuads(body.out) &&
                  (block.inner > 1 || HoldQuads(variances, body.scales, body.biases)),
              body);
}

void BatchNormGradientGpu(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  const auto& block = ctx.plan<ChannelBlock>();
  CudaDevice& gpu = GpuOf(ctx);
  const float* gradient = ctx.Input(kYGradient);
  float* out = ctx.Output(kXGradient);
  if (PassesThrough(ctx)) {
    if (out != nullptr) gpu.Copy(out, gradient, block.size() * sizeof(float));
    for (const int slot : {kScaleGradient, kBiasGradient}) {
      if (ctx.HasOutput(slot)) Clear(gpu, block.channels, ctx.Output(slot));
    }
    return;
  }
  const bool running = params.uses_running_statistics;
  const GradientTerms terms{{Channels(block), ctx.Input(kX), running ? ctx.Input(kMean) : ctx.Input(kBatchMean)},
                            gradient};
  const DeviceScratch<> scratch(gpu, 3 * block.channels);
  const Coefficients coefficients{scratch.data(), scratch.data() + block.channels, scratch.data() + 2 * block.channels};
  Fold<Sum<FloatPair>>(
      gpu, ByChannel(block), terms,
      FinishGradientSums{running, params.epsilon, ShareOf(block),
                         running ? ctx.Input(kVariance) : ctx.Input(kBatchInverseDeviation), ctx.Input(kScale),
                         coefficients, ctx.Output(kScaleGradient), ctx.Output(kBiasGradient)});
  if (out == nullptr) return;
  LaunchPacks(gpu, block.size(), terms.deviations.AllowQuads() && HoldQuads(gradient, out),
              InputGradient{terms, coefficients, out});
}

bool HasFixedMomentum(const OpContext& ctx) { return !ctx.HasInput(kMomentum); }

}  // namespace
}  // namespace batch_norm

void AddBatchNormKernels(OpRegistry& registry) {
  using namespace batch_norm;
  AddGpuKernel(registry, {"batch_norm", "sync_batch_norm"}, {.run = BatchNormGpu, .accepts = HasFixedMomentum});
  AddGpuKernel(registry, {"batch_norm_grad", "sync_batch_norm_grad"}, {.run = BatchNormGradientGpu});
}

}  // namespace scull::core
