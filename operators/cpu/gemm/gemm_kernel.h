// The one matrix micro-kernel, which carries matmul and convolution: rows of A, found through pointers, times packed
// panels of B, with the bias, a residual and an activation applied in registers.
#pragma once

#include <cstdint>

#include "framework/op/epilogue.h"

namespace scull::core {

// A [depth, columns] matrix cut into panels of two vectors, the last of one to three. A panel is a row of biases and
// then `depth` rows of weights, padded with zeros. A narrow matrix is instead each column in turn, after its bias.
struct PanelLayout {
  PanelLayout(int64_t depth, int64_t columns, bool may_be_narrow = true);

  int64_t FirstColumn(int64_t panel) const { return panel * 2 * lanes; }
  int64_t Offset(int64_t panel) const { return FirstColumn(panel) * (depth + 1); }
  int64_t Vectors(int64_t panel) const { return panel + 1 < panels ? 2 : vectors - 2 * panel; }
  int64_t floats() const { return vectors * lanes * (depth + 1); }

  int64_t depth;
  int64_t columns;
  int64_t lanes;
  int64_t vectors;
  int64_t panels;
  bool is_narrow;
};

// Element (k, n) is data[k * depth_stride + n * column_stride], and one of the two strides is 1.
struct MatrixToPack {
  const float* data;
  int64_t depth_stride;
  int64_t column_stride;
  const float* bias = nullptr;  // For each column.
  float scale = 1;
};

void PackPanels(const MatrixToPack& matrix, const PanelLayout& layout, int64_t first_panel, int64_t end_panel,
                float* packed);

// When the packed bias is added. First is free. Last rounds as Paddle's separate sum does, and keeps the digits of a
// small product that has a large bias.
enum class Bias { kFirst, kLast, kNever };

// A block of rows to multiply. A row is `taps` runs of `depth / taps` floats, which lets a convolution read its
// windows where they lie.
struct GemmBlock {
  int64_t rows = 0;
  // A run begins at a + row * a_stride + tap * tap_stride, or else at tap_rows[tap * a_stride + row].
  const float* a = nullptr;
  const float* const* tap_rows = nullptr;
  int64_t a_stride = 0;
  int64_t taps = 1;
  int64_t tap_stride = 0;
  int64_t a_step = 1;  // Between the floats of a run. A narrow matrix needs 1.

  float* out = nullptr;
  int64_t out_stride = 0;
  const float* residual = nullptr;  // Laid out like `out`, which it may be.
  const Activation* activation = nullptr;
  Bias bias = Bias::kFirst;
  bool weights_are_cold = false;  // Then each panel is fetched while the one before is multiplied.
  bool rows_are_cold = false;     // Then a tile fetches its outputs, and if it has time the next tile's rows.

  const float* Run(int64_t tap, int64_t row) const {
    return tap_rows != nullptr ? tap_rows[tap * a_stride + row] : a + row * a_stride + tap * tap_stride;
  }
};

// Every tile height divides this, so blocks of a multiple of it waste nothing.
inline constexpr int64_t kGemmRowMultiple = 24;

void MultiplyPanels(const GemmBlock& block, const PanelLayout& layout, const float* packed, int64_t first_panel,
                    int64_t end_panel);
// What that does with a narrow matrix.
void MultiplyNarrow(const GemmBlock& block, const PanelLayout& layout, const float* packed);

}  // namespace scull::core
