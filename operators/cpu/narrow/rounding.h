// Turns floats into bytes or bfloat16, on the calling thread. The functions write whole vectors, so they may overwrite
// kRoundingSpill bytes past the end of their output.
#pragma once

#include <cstdint>

namespace scull::core {

inline constexpr int64_t kRoundingSpill = 64;

// A byte stands for (byte - zero) * step. The step is NaN if the floats were not all numbers.
struct ByteScale {
  float step;
  float zero;
};

// Levels that a model has fixed: x becomes round(x * per_unit), within the bounds, which fit in an int8.
struct FixedLevels {
  float per_unit;
  float lowest;
  float highest;
};
inline constexpr int kFixedZero = 128;

// Element i of a row is taken as x * factors[i] + offsets[i], unless these are null.
struct Adjustment {
  const float* factors = nullptr;
  const float* offsets = nullptr;
};

// Spreads each row of `count` floats over all 256 bytes.
void RoundRowsToBytes(int64_t rows, int64_t count, const float* in, Adjustment adjustment, uint8_t* out,
                      int64_t out_stride, ByteScale* scales);

// The bytes are the levels plus kFixedZero. Returns false if there was a NaN.
bool RoundToFixedBytes(const FixedLevels& levels, int64_t count, const float* in, uint8_t* out);

void RoundToBfloat16(int64_t count, const float* in, uint8_t* out);

// The largest magnitude among the floats and the sums of their aligned pairs. `count` is even.
float LargestOfPairs(int64_t count, const float* in);

// Rounds as Paddle's quantizing ops do, and then multiplies by `step`. It does not spill.
void RoundToLevels(const FixedLevels& levels, bool ties_to_even, float step, int64_t count, const float* in,
                   float* out);

}  // namespace scull::core
