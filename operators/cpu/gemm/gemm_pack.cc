// Puts a matrix in the order that the kernels read it.
#include <algorithm>

#include "operators/cpu/gemm/gemm_kernel.h"
#include "operators/cpu/transpose.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/gemm/gemm_pack.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {
namespace {

// Fills `rows` rows of a panel, from `first_row` on.
void PackRows(const MatrixToPack matrix, const PanelLayout& layout, int64_t panel, int64_t first_row, int64_t rows,
              float* packed) {
  const Floats d;
  const Vec scale = Splat(matrix.scale);
  const int64_t width = layout.Vectors(panel) * kLanes;
  const int64_t columns = std::min(width, layout.columns - layout.FirstColumn(panel));
  const float* from = matrix.data + layout.FirstColumn(panel) * matrix.column_stride + first_row * matrix.depth_stride;
  float* out = packed + layout.Offset(panel) + (1 + first_row) * width;
  if (matrix.column_stride != 1) {
    if (columns < width) std::fill_n(out, rows * width, 0.0F);
    TransposeTile(columns, rows, from, matrix.column_stride, out, width);
    for (int64_t i = 0; matrix.scale != 1 && i < rows * width; i += kLanes) {
      hn::Store(hn::Mul(hn::Load(d, out + i), scale), d, out + i);
    }
  } else if (columns == width && width == 2 * int64_t{kLanes}) {
    for (; rows > 0; --rows, from += matrix.depth_stride, out += width) {
      hn::Store(hn::Mul(hn::LoadU(d, from), scale), d, out);
      hn::Store(hn::Mul(hn::LoadU(d, from + kLanes), scale), d, out + kLanes);
    }
  } else {
    for (; rows > 0; --rows, from += matrix.depth_stride, out += width) {
      ForEachVector(columns, [&](auto at) HWY_ATTR { hn::Store(hn::Mul(at.Load(from), scale), d, out + at.index); });
    }
  }
}

}  // namespace

void PackWidePanels(const MatrixToPack& matrix, const PanelLayout& layout, int64_t first_panel, int64_t end_panel,
                    float* packed) {
  for (int64_t panel = first_panel; panel < end_panel; ++panel) {
    const int64_t first = layout.FirstColumn(panel);
    const int64_t width = layout.Vectors(panel) * kLanes;
    float* biases = packed + layout.Offset(panel);
    std::fill_n(biases, width, 0.0F);
    if (matrix.bias != nullptr) std::copy_n(matrix.bias + first, std::min(width, layout.columns - first), biases);
  }
  // Either way the source is read along its rows, which is what the hardware foresees.
  const int64_t strip = matrix.column_stride == 1 && matrix.depth_stride > 4 * int64_t{kLanes} ? 8 : layout.depth;
  for (int64_t row = 0; row < layout.depth; row += strip) {
    for (int64_t panel = first_panel; panel < end_panel; ++panel) {
      PackRows(matrix, layout, panel, row, std::min(strip, layout.depth - row), packed);
    }
  }
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(PackWidePanels);

void PackPanels(const MatrixToPack& matrix, const PanelLayout& layout, int64_t first_panel, int64_t end_panel,
                float* packed) {
  if (!layout.is_narrow) return HWY_DYNAMIC_DISPATCH(PackWidePanels)(matrix, layout, first_panel, end_panel, packed);
  for (int64_t n = 0; n < layout.columns; ++n) {
    *packed++ = matrix.bias != nullptr ? matrix.bias[n] : 0;
    for (int64_t k = 0; k < layout.depth; ++k) {
      *packed++ = matrix.data[k * matrix.depth_stride + n * matrix.column_stride] * matrix.scale;
    }
  }
}

}  // namespace scull::core
#endif
