#pragma once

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

}  // namespace scull::core::batch_norm
