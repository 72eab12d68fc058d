#pragma once

#include "operators/cpu/elementwise.h"

namespace scull::core {

struct AttentionSizes {
  int64_t queries;
  int64_t keys;
  int64_t depth;  // Of a query and of a key.
  int64_t width;  // Of a value.
};

// out = softmax(scale * queries x keys + mask) x values, so a key is a column and a value is a row.
struct AttentionHead {
  AttentionSizes sizes;
  float scale;
  StridedRows queries;
  StridedRows keys;
  StridedRows values;
  StridedRows mask;  // May be null. Its column stride is 1 or 0.
  float* out;
  int64_t out_stride;
};

// On the calling thread.
void Attend(const AttentionHead& head);

}  // namespace scull::core
