#pragma once

#include <vector>
#include "operators/window.h"

namespace scull::core::convolution {

// The Fused* slots are the epilogue's, which the fuse_convolution pass fills.
enum {
  kInput,
  kFilter,
  kBias,
  kFusedBias,
  kFusedNorm,
  kFusedScale,
  kFusedShift,
  kFusedOutScale,
  kFusedOutShift,
  kFusedResidual
};

enum { kNormScale, kNormBias, kNormMean, kNormVariance, kNormTensors };

// The gradient ops' own slots.
enum { kOutputGradient = kFilter + 1 };
enum { kInputGradient, kFilterGradient };

struct Params {
  WindowParams window;
  int64_t groups;
  std::vector<int64_t> output_size;  // These two are conv2d_transpose's.
  std::vector<int64_t> output_padding;
};

}  // namespace scull::core::convolution
