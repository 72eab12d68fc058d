#pragma once

#include "platform/threads/team.h"

namespace scull::core {

// [batch, rows, columns] to [batch, columns, rows].
void Transpose(Team& team, int64_t batch, int64_t rows, int64_t columns, const float* in, float* out);

// A part of one matrix, with the whole's strides, on the calling thread. It moves bits, so any 4-byte type will do.
void TransposeTile(int64_t rows, int64_t columns, const float* in, int64_t in_stride, float* out, int64_t out_stride);

}  // namespace scull::core
