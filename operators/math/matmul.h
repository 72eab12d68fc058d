#pragma once

#include "operators/cpu/conv/convolution.h"
#include "operators/math/matmul_plan.h"

namespace scull::core::matmul {

// The epilogue's slots, which the fuse_matmul pass fills.
enum { kFusedBias = kY + 1, kFusedResidual, kFusedScales /* Of a Quantization. */ };

struct Params {
  bool flattens = false;  // mul.
  int64_t x_row_axes = 0;
  int64_t y_row_axes = 0;
  bool transpose_x = false;
  bool transpose_y = false;
  bool transposes_vectors = false;  // matmul does, and matmul_v2 does not.
  float alpha = 1;
  Shape scalar;
};

// The product as the pointwise convolution of no rows. Nothing unless Y is one matrix, and X is rows as it lies.
std::optional<ConvGeometry> GeometryOfWeights(const Params& params, const Shape& y);

}  // namespace scull::core::matmul
