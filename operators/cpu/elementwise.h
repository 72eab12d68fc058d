// The loops that element-wise ops share. An output may be in the memory of an input of its own shape.
#pragma once

#include "framework/op/epilogue.h"
#include "operators/broadcast.h"
#include "platform/threads/team.h"

namespace scull::core {

// The maximum and minimum let a NaN through. kPrelu is x if that is positive, and else x * y.
enum class BinaryOp { kAdd, kSubtract, kMultiply, kDivide, kMaximum, kMinimum, kPrelu };

// The last two axes of one operand of a Broadcast.
struct StridedRows {
  const float* data;
  int64_t row_stride;
  int64_t column_stride;
};

void ApplyBinary(Team& team, BinaryOp op, const Broadcast& loop, const float* x, const float* y, float* out);

// These run on the calling thread.
void ApplyBinary(BinaryOp op, const Broadcast& loop, int64_t begin, int64_t end, const float* x, const float* y,
                 float* out);
void ApplyActivation(const Activation& activation, int64_t count, const float* in, float* out);
void AccumulateRows(int64_t rows, int64_t columns, const float* in, int64_t in_stride, float* out, int64_t out_stride);

}  // namespace scull::core
