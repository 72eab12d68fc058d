#pragma once

#include <vector>

#include "operators/cpu/conv/convolution.h"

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
  kFusedResidual,
  kFusedBranches,  // The filter of each Branch in turn, with its bias and its batch norm if it has them.
  kFusedScales,    // Of a Quantization.
};

enum { kNormScale, kNormBias, kNormMean, kNormVariance, kNormTensors };

// The gradient ops' own slots.
enum { kOutputGradient = kFilter + 1 };
enum { kInputGradient, kFilterGradient };

// Another convolution of the same input, whose output is added. Its window lies within this one's, so its weights can
// be added to those.
struct Branch {
  int64_t top;
  int64_t left;
  bool has_bias;
  bool has_norm;
  float epsilon;
};

struct Params {
  WindowParams window;
  int64_t groups;
  std::vector<int64_t> output_size;  // These two are conv2d_transpose's.
  std::vector<int64_t> output_padding;
  std::vector<Branch> branches;
};

// All but the sizes of the images. Nothing if that is no filter.
std::optional<ConvGeometry> GeometryOfFilter(const Params& params, const Shape& filter);

}  // namespace scull::core::convolution
