#pragma once

#include "framework/op/op_context.h"
#include "operators/cpu/channel_loops.h"
#include "operators/window.h"

namespace scull::core::batch_norm {

enum { kX, kScale, kBias, kMean, kVariance, kMomentum };
enum { kY, kMeanOut, kVarianceOut, kSavedMean, kSavedVariance };

// The gradient op's own slots.
enum { kBatchMean = kVariance + 1, kBatchInverseDeviation, kYGradient };
enum { kXGradient, kScaleGradient, kBiasGradient };

struct Params {
  ImageFormat format;
  float epsilon;
  float momentum;
  bool uses_running_statistics;
};

// With one value a channel or none there is nothing to normalise by, and Paddle passes it on as it is.
inline bool PassesThrough(const KernelContext& ctx) {
  const auto& block = ctx.plan<ChannelBlock>();
  return !ctx.params<Params>().uses_running_statistics && block.outer * block.inner <= 1;
}

// The forward op's work. `batch` holds the means and then the variances that it learns from. Without them it takes the
// running statistics, or passes X on if it should have learnt.
template <typename T>
void NormalizeAndLearn(const KernelContext& ctx, const T* batch);
// The gradient op's work, where X was passed on.
template <typename T>
void PassGradientThrough(const KernelContext& ctx);

}  // namespace scull::core::batch_norm
