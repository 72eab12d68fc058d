#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/lines.h"
#include "operators/cuda/reductions.h"
#include "operators/nn/layer_norm.h"
#include "operators/nn/normalize.h"

namespace scull::core {
namespace layer_norm {
namespace {

// The variance takes a pass of its own, since a sum of squares would cancel where the mean is large.
struct NormalizeRow {
  float epsilon;
  float share;  // Of one column in a mean.
  const float* scales;
  const float* biases;
  float* out;
  float* means;
  float* variances;

  SCULL_HOST_DEVICE void operator()(const HeldLine<Stored<>>& line) const {
    const float mean = share * line.Fold<Sum<float>>([](int64_t /*column*/, float x) { return x; });
    const float variance =
        share * line.Fold<Sum<float>>([=](int64_t /*column*/, float x) { return (x - mean) * (x - mean); });
    const float unit = InverseDeviation(variance, epsilon);
    line.ForEach([&](int64_t column, float x) {
      out[line.IndexOf(column)] = (x - mean) * unit * (scales != nullptr ? ReadOnly(scales + column) : 1) +
                                  (biases != nullptr ? ReadOnly(biases + column) : 0);
    });
    if (line.leads() && means != nullptr) means[line.number()] = mean;
    if (line.leads() && variances != nullptr) variances[line.number()] = variance;
  }
};

struct Statistics {
  float epsilon;
  const float* means;
  const float* variances;

  SCULL_HOST_DEVICE float Unit(int64_t row) const { return InverseDeviation(variances[row], epsilon); }
};

// Over pairs of X and the output's gradient.
struct RowGradient {
  Statistics statistics;
  float share;
  const float* scales;
  float* out;

  SCULL_HOST_DEVICE void operator()(const HeldLine<StoredPairs>& line) const {
    const float mean = line.exists() ? statistics.means[line.number()] : 0;
    const float unit = line.exists() ? statistics.Unit(line.number()) : 0;
    const auto scaled = [&](int64_t column, FloatPair at) {
      return at.second * (scales != nullptr ? ReadOnly(scales + column) : 1);
    };
    const FloatPair sums = line.Fold<Sum<FloatPair>>([&](int64_t column, FloatPair at) {
      return FloatPair{scaled(column, at), scaled(column, at) * (at.first - mean)};
    });
    line.ForEach([&](int64_t column, FloatPair at) {
      out[line.IndexOf(column)] =
          (scaled(column, at) - (sums.first + (at.first - mean) * unit * unit * sums.second) * share) * unit;
    });
  }
};

// The terms of the scale's gradient and the bias's.
struct WeightTerms {
  Statistics statistics;
  Divider columns;
  StoredPairs pairs;

  SCULL_HOST_DEVICE FloatPair operator()(int64_t index) const {
    const int64_t row = columns.Quotient(index);
    const auto [x, gradient] = pairs(index);
    return {gradient * (x - statistics.means[row]) * statistics.Unit(row), gradient};
  }
};

struct StoreWeightGradients {
  float* scales;
  float* biases;

  SCULL_HOST_DEVICE void operator()(int64_t column, FloatPair sums) const {
    if (scales != nullptr) scales[column] = sums.first;
    if (biases != nullptr) biases[column] = sums.second;
  }
};

void LayerNormGpu(const KernelContext& ctx) {
  const auto [rows, columns] = ctx.plan<Matrix>();
  LaunchLines(GpuOf(ctx), {rows, columns, 1}, Stored<>{ctx.Input(kX)},
              NormalizeRow{ctx.params<Params>().epsilon, 1 / static_cast<float>(columns), ctx.Input(kScale),
                           ctx.Input(kBias), ctx.Output(kY), ctx.Output(kMeanOut), ctx.Output(kVarianceOut)});
}

// That of X is last, as it may overwrite the output's.
void LayerNormGradientGpu(const KernelContext& ctx) {
  const auto [rows, columns] = ctx.plan<Matrix>();
  const Statistics statistics{ctx.params<Params>().epsilon, ctx.Input(kMean), ctx.Input(kVariance)};
  const StoredPairs pairs{ctx.Input(kX), ctx.Input(kYGradient)};
  if (ctx.HasOutput(kScaleGradient) || ctx.HasOutput(kBiasGradient)) {
    Fold<Sum<FloatPair>>(GpuOf(ctx), LineShape{1, rows, columns}, WeightTerms{statistics, columns, pairs},
                         StoreWeightGradients{ctx.Output(kScaleGradient), ctx.Output(kBiasGradient)});
  }
  if (!ctx.HasOutput(kXGradient)) return;
  LaunchLines(GpuOf(ctx), {rows, columns, 1}, pairs,
              RowGradient{statistics, 1 / static_cast<float>(columns), ctx.Input(kScale), ctx.Output(kXGradient)});
}

}  // namespace
}  // namespace layer_norm

void AddLayerNormKernels(OpRegistry& registry) {
  using namespace layer_norm;
  AddGpuKernel(registry, {"layer_norm"}, {.run = LayerNormGpu});
  AddGpuKernel(registry, {"layer_norm_grad"}, {.run = LayerNormGradientGpu});
}

}  // namespace scull::core
