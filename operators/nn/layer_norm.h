#pragma once

#include "operators/cpu/channel_loops.h"

namespace scull::core::layer_norm {

enum { kX, kScale, kBias, kMean, kVariance, kYGradient };
enum { kY, kMeanOut, kVarianceOut };
enum { kXGradient, kScaleGradient, kBiasGradient };

struct Params {
  int64_t first_axis;
  float epsilon;
  bool flat_statistics;
};

struct Matrix {
  int64_t rows;
  int64_t columns;

  ChannelBlock ByRow() const { return {1, rows, columns}; }
  ChannelBlock ByColumn() const { return {rows, columns, 1}; }
};

}  // namespace scull::core::layer_norm
