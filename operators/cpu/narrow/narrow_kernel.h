// The micro-kernel for int8 and bfloat16. It is the float32 one with 32-bit *words* in the place of floats: a word
// holds four bytes or two bfloat16 that are neighbours in depth. Its results are floats.
#pragma once

#include "framework/op/epilogue.h"
#include "operators/cpu/narrow/rounding.h"
#include "platform/dot_products.h"

namespace scull::core {

// A matrix cut into panels of columns, of which the last may be narrower. A panel is three rows of floats and then a
// row of words for each word of the depth.
struct NarrowPanels {
  enum HeadRow { kScales, kSumsOfWeights, kBiases, kHeadRows };

  NarrowPanels(int64_t depth_words, int64_t columns);

  int64_t FirstColumn(int64_t panel) const { return panel * full_width; }
  int64_t Width(int64_t panel) const { return panel + 1 < panels ? full_width : padded_columns - FirstColumn(panel); }
  // These two are in words.
  int64_t Offset(int64_t panel) const { return FirstColumn(panel) * (kHeadRows + depth_words); }
  int64_t size() const { return padded_columns * (kHeadRows + depth_words); }

  int64_t depth_words;
  int64_t columns;
  int64_t padded_columns;
  int64_t full_width;
  int64_t panels;
};

// Rows to multiply, each of `taps` runs of whole words. As in GemmBlock, a run begins at a + row * a_stride, or else at
// tap_rows[tap * a_stride + row].
struct NarrowBlock {
  DotForm form;
  int64_t rows = 0;
  const uint8_t* a = nullptr;
  const uint8_t* const* tap_rows = nullptr;
  int64_t a_stride = 0;
  int64_t taps = 1;
  const ByteScale* scales = nullptr;  // For each row of bytes.

  float* out = nullptr;  // Its rows are as long as the matrix is wide.
  const float* residual = nullptr;
  const Activation* activation = nullptr;

  // Memory to fetch for later, while this block is multiplied. Without any, each panel fetches the next.
  const void* upcoming = nullptr;
  int64_t upcoming_bytes = 0;
};

void MultiplyNarrowPanels(const NarrowBlock& block, const NarrowPanels& layout, const int32_t* packed,
                          int64_t first_panel, int64_t end_panel);

// How many words a vector has.
int64_t WordLanes();

}  // namespace scull::core
