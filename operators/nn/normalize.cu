#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/reductions.h"
#include "operators/nn/batch_norm.h"
#include "operators/nn/layer_norm.h"
#include "operators/nn/normalize.h"

namespace scull::core {
namespace {

// A tensor less its channels' means.
struct Deviations {
  ChannelBlock block;
  const float* x;
  const float* means;

  SCULL_HOST_DEVICE int64_t Channel(int64_t index) const { return index / block.inner % block.channels; }
  SCULL_HOST_DEVICE float operator()(int64_t index) const { return x[index] - means[Channel(index)]; }
};

// Times `factors`, or else squared.
struct DeviationProducts {
  Deviations deviations;
  const float* factors;

  SCULL_HOST_DEVICE float operator()(int64_t index) const {
    return deviations(index) * (factors != nullptr ? factors[index] : deviations(index));
  }
};

struct Normalize {
  Deviations deviations;
  const float* variances;
  float epsilon;
  bool scales_by_column;  // Or else by channel.
  const float* scales;
  const float* biases;
  float* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t channel = deviations.Channel(index);
    const int64_t at = scales_by_column ? index % deviations.block.inner : channel;
    out[index] =
        deviations(index) * InverseDeviation(variances[channel], epsilon) * (scales != nullptr ? scales[at] : 1) +
        (biases != nullptr ? biases[at] : 0);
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

  SCULL_HOST_DEVICE void operator()(int64_t c) const {
    if (saved[0] != nullptr) saved[0][c] = observed[0][c];
    if (saved[1] != nullptr) saved[1][c] = InverseDeviation(observed[1][c], epsilon);
    for (int i = 0; i < 2; ++i) {
      if (updated[i] != nullptr)
        updated[i][c] = learns ? momentum * running[i][c] + (1 - momentum) * observed[i][c] : running[i][c];
    }
  }
};

struct BatchNormGradientInputs {
  Deviations deviations;
  bool is_running;  // Then `spreads` are variances, and otherwise inverse deviations.
  float epsilon;
  const float* spreads;
  const float* sums;      // Of the output's gradient,
  const float* products;  // and of that times the deviations.

  SCULL_HOST_DEVICE float Unit(int64_t c) const {
    return is_running ? InverseDeviation(spreads[c], epsilon) : spreads[c];
  }
};

struct BatchNormInputGradient {
  BatchNormGradientInputs in;
  const float* scales;
  const float* gradient;
  float* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t c = in.deviations.Channel(index);
    const float unit = in.Unit(c);
    const auto count = static_cast<float>(in.deviations.block.outer * in.deviations.block.inner);
    const float through_statistics =
        in.is_running ? 0 : (in.sums[c] + in.deviations(index) * unit * unit * in.products[c]) / count;
    out[index] = (gradient[index] - through_statistics) * unit * (scales != nullptr ? scales[c] : 1);
  }
};

struct BatchNormWeightGradients {
  BatchNormGradientInputs in;
  float* scales;
  float* biases;

  SCULL_HOST_DEVICE void operator()(int64_t c) const {
    if (scales != nullptr) scales[c] = in.products[c] * in.Unit(c);
    if (biases != nullptr) biases[c] = in.sums[c];
  }
};

Reduction ByChannel(const ChannelBlock& block) {
  return Reduction::From({block.outer, block.channels, block.inner}, {1, block.channels, 1});
}

// In two passes, since a sum of squares would cancel where the mean is large.
void Moments(CudaDevice& gpu, const ChannelBlock& block, const float* x, float* means, float* variances) {
  const float share = 1 / static_cast<float>(block.outer * block.inner);
  ReduceSum(gpu, ByChannel(block), share, x, means);
  SumTerms(gpu, ByChannel(block), share, DeviationProducts{{block, x, means}, nullptr}, variances);
}

void BatchNormGpu(const KernelContext& ctx) {
  using namespace batch_norm;
  const auto& params = ctx.params<Params>();
  const auto& block = ctx.plan<ChannelBlock>();
  CudaDevice& gpu = GpuOf(ctx);
  const bool learns = !params.uses_running_statistics && !PassesThrough(ctx);
  const DeviceScratch<> batch(gpu, learns ? 2 * block.channels : 0);
  if (learns) Moments(gpu, block, ctx.Input(kX), batch.data(), batch.data() + block.channels);
  const float* means = learns ? batch.data() : ctx.Input(kMean);
  const float* variances = learns ? batch.data() + block.channels : ctx.Input(kVariance);
  if (PassesThrough(ctx)) {
    gpu.Copy(ctx.Output(kY), ctx.Input(kX), block.size() * sizeof(float));
  } else {
    Launch(gpu, block.size(),
           Normalize{{block, ctx.Input(kX), means},
                     variances,
                     params.epsilon,
                     false,
                     ctx.Input(kScale),
                     ctx.Input(kBias),
                     ctx.Output(kY)});
  }
  if (!ctx.HasOutput(kSavedMean) && !ctx.HasOutput(kSavedVariance) && !ctx.HasOutput(kMeanOut) &&
      !ctx.HasOutput(kVarianceOut))
    return;
  Launch(gpu, block.channels,
         KeepStatistics{params.epsilon,
                        params.momentum,
                        learns,
                        {means, variances},
                        {ctx.Input(kMean), ctx.Input(kVariance)},
                        {ctx.Output(kSavedMean), ctx.Output(kSavedVariance)},
                        {ctx.Output(kMeanOut), ctx.Output(kVarianceOut)}});
}

void BatchNormGradientGpu(const KernelContext& ctx) {
  using namespace batch_norm;
  const auto& params = ctx.params<Params>();
  const auto& block = ctx.plan<ChannelBlock>();
  CudaDevice& gpu = GpuOf(ctx);
  const float* gradient = ctx.Input(kYGradient);
  if (PassesThrough(ctx)) {
    if (ctx.HasOutput(kXGradient)) gpu.Copy(ctx.Output(kXGradient), gradient, block.size() * sizeof(float));
    for (const int slot : {kScaleGradient, kBiasGradient}) {
      if (ctx.HasOutput(slot)) Fill(gpu, block.channels, sizeof(float), 0, ctx.Output(slot));
    }
    return;
  }
  const bool running = params.uses_running_statistics;
  const DeviceScratch<> sums(gpu, block.channels);
  const DeviceScratch<> products(gpu, block.channels);
  const BatchNormGradientInputs in{
      {block, ctx.Input(kX), running ? ctx.Input(kMean) : ctx.Input(kBatchMean)}, running,     params.epsilon,
      running ? ctx.Input(kVariance) : ctx.Input(kBatchInverseDeviation),         sums.data(), products.data()};
  ReduceSum(gpu, ByChannel(block), 1, gradient, sums.data());
  SumTerms(gpu, ByChannel(block), 1, DeviationProducts{in.deviations, gradient}, products.data());
  Launch(gpu, block.channels, BatchNormWeightGradients{in, ctx.Output(kScaleGradient), ctx.Output(kBiasGradient)});
  if (!ctx.HasOutput(kXGradient)) return;
  Launch(gpu, block.size(), BatchNormInputGradient{in, ctx.Input(kScale), gradient, ctx.Output(kXGradient)});
}

bool HasFixedMomentum(const OpContext& ctx) { return !ctx.HasInput(batch_norm::kMomentum); }

void LayerNormGpu(const KernelContext& ctx) {
  using namespace layer_norm;
  const ChannelBlock block = ctx.plan<Matrix>().ByRow();
  const DeviceScratch<> own(GpuOf(ctx), 2 * block.channels);
  float* means = ctx.HasOutput(kMeanOut) ? ctx.Output(kMeanOut) : own.data();
  float* variances = ctx.HasOutput(kVarianceOut) ? ctx.Output(kVarianceOut) : own.data() + block.channels;
  Moments(GpuOf(ctx), block, ctx.Input(kX), means, variances);
  Launch(GpuOf(ctx), block.size(),
         Normalize{{block, ctx.Input(kX), means},
                   variances,
                   ctx.params<Params>().epsilon,
                   true,
                   ctx.Input(kScale),
                   ctx.Input(kBias),
                   ctx.Output(kY)});
}

}  // namespace

void AddNormalizationKernels(OpRegistry& registry) {
  AddGpuKernel(registry, {"batch_norm", "sync_batch_norm"}, {.run = BatchNormGpu, .accepts = HasFixedMomentum});
  AddGpuKernel(registry, {"batch_norm_grad", "sync_batch_norm_grad"}, {.run = BatchNormGradientGpu});
  AddGpuKernel(registry, {"layer_norm"}, {.run = LayerNormGpu});
}

}  // namespace scull::core
