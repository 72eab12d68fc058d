#pragma once

#include <cstdint>

namespace scull::core {

// It sums in float32, so longer rows are left to the loops of channel_loops.h.
inline constexpr int64_t kLongestNormedRow = 8192;

// Layer normalisation of float32, a row at a time. `y` may be `x`.
struct RowNorm {
  int64_t rows;
  int64_t columns;
  float epsilon;
  const float* x;
  const float* scales;  // These two are for each column, and may be null.
  const float* biases;
  float* y;
  float* means;  // These two are for each row.
  float* variances;
};

// On the calling thread.
void NormalizeEachRow(const RowNorm& norm);

}  // namespace scull::core
