#include "operators/cpu/gemm_kernel.h"

#include <algorithm>

#include "platform/arithmetic.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/gemm_kernel.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {
namespace {

constexpr bool kHas32Registers = kLanes == 16 || HWY_ARCH_ARM_A64;
HWY_ALIGN constexpr float kNoBias[3 * kLanes] = {};

// A block's part of some panels of one width.
struct PanelWork {
  GemmBlock block;  // With `out` and `residual` at the first panel's first column.
  const float* packed;
  int64_t panels;
  int64_t panel_floats;
  int64_t run;         // Floats in each tap.
  int64_t last_lanes;  // How many lanes of the last vector are real columns.
  // The rows before this one may store whole vectors: either they fit, or they spill into rows that are stored later.
  int64_t whole_rows;
  VectorRamp ramp;
};

template <int Rows, int Vectors, bool Whole>
HWY_INLINE void FinishRows(const PanelWork& work, int64_t row, int64_t panel, Vec* sums) {
  const Floats d;
  const int64_t stride = work.block.out_stride;
  if (work.block.residual != nullptr) {
    const float* from = work.block.residual + row * stride + panel * Vectors * kLanes;
    SCULL_UNROLL_FULLY
    for (int i = 0; i < Rows * Vectors; ++i) {
      const bool ends_row = i % Vectors == Vectors - 1;
      const float* at = from + i % Vectors * kLanes;
      sums[i] = hn::Add(sums[i], Whole || !ends_row ? hn::LoadU(d, at) : LoadFirst(at, work.last_lanes));
      if (ends_row) from += stride;
    }
  }
  work.ramp.Apply<Rows * Vectors>(d, sums);
  float* out = work.block.out + row * stride + panel * Vectors * kLanes;
  SCULL_UNROLL_FULLY
  for (int i = 0; i < Rows * Vectors; ++i) {
    const bool ends_row = i % Vectors == Vectors - 1;
    if (Whole || !ends_row) {
      hn::StoreU(sums[i], d, out + i % Vectors * kLanes);
    } else {
      StoreFirst(sums[i], out + i % Vectors * kLanes, work.last_lanes);
    }
    if (ends_row) out += stride;
  }
}

template <int Rows, int Vectors>
HWY_INLINE void Finish(const PanelWork& work, int64_t row, int64_t panel, Vec* sums) {
  if (HWY_LIKELY(row + Rows <= work.whole_rows)) return FinishRows<Rows, Vectors, true>(work, row, panel, sums);
  FinishRows<Rows, Vectors, false>(work, row, panel, sums);
}

HWY_INLINE const float* RowStart(const GemmBlock& block, int64_t tap, int64_t row) {
  return block.tap_rows != nullptr ? block.tap_rows[tap * block.a_stride + row] : block.a + row * block.a_stride;
}

template <int Rows, int Vectors, bool HasTaps>
HWY_INLINE void MultiplyTile(const PanelWork& work, int64_t row, int64_t panel) {
  const Floats d;
  const GemmBlock& block = work.block;
  const float* b = work.packed + panel * work.panel_floats + Vectors * kLanes;
  const float* bias = work.block.adds_bias ? b - Vectors * kLanes : kNoBias;
  Vec sums[Rows * Vectors];
  SCULL_UNROLL_FULLY
  for (int i = 0; i < Rows * Vectors; ++i) sums[i] = hn::Load(d, bias + i % Vectors * kLanes);

  for (int64_t tap = 0; tap < (HasTaps ? block.taps : 1); ++tap) {
    const float* a[Rows];
    SCULL_UNROLL_FULLY
    for (int r = 0; r < Rows; ++r) {
      a[r] = HasTaps ? block.tap_rows[tap * block.a_stride + row + r] : block.a + (row + r) * block.a_stride;
    }
    for (int64_t k = 0; k < work.run; ++k, b += Vectors * kLanes) {
      Vec weights[Vectors];
      SCULL_UNROLL_FULLY
      for (int v = 0; v < Vectors; ++v) weights[v] = hn::Load(d, b + v * kLanes);
      SCULL_UNROLL_FULLY
      for (int r = 0; r < Rows; ++r) {
        const Vec x = Splat(a[r][k]);
        SCULL_UNROLL_FULLY
        for (int v = 0; v < Vectors; ++v) sums[r * Vectors + v] = hn::MulAdd(x, weights[v], sums[r * Vectors + v]);
      }
    }
  }
  Finish<Rows, Vectors>(work, row, panel, sums);
}

// A lone row has too few sums to hide the latency of an FMA, so it keeps four sets and adds them at the end.
template <int Vectors>
HWY_NOINLINE void MultiplyRow(const PanelWork& work, int64_t row, int64_t panel) {
  constexpr int kSets = 4;
  const Floats d;
  const float* b = work.packed + panel * work.panel_floats + Vectors * kLanes;
  const float* bias = work.block.adds_bias ? b - Vectors * kLanes : kNoBias;
  Vec sums[kSets * Vectors];
  SCULL_UNROLL_FULLY
  for (int i = 0; i < kSets * Vectors; ++i) sums[i] = i < Vectors ? hn::Load(d, bias + i * kLanes) : hn::Zero(d);
  for (int64_t tap = 0; tap < work.block.taps; ++tap) {
    const float* a = RowStart(work.block, tap, row);
    int64_t k = 0;
    for (; k + kSets <= work.run; k += kSets, b += kSets * Vectors * kLanes) {
      SCULL_UNROLL_FULLY
      for (int i = 0; i < kSets * Vectors; ++i) {
        sums[i] = hn::MulAdd(Splat(a[k + i / Vectors]), hn::Load(d, b + i * kLanes), sums[i]);
      }
    }
    for (; k < work.run; ++k, b += Vectors * kLanes) {
      SCULL_UNROLL_FULLY
      for (int v = 0; v < Vectors; ++v) sums[v] = hn::MulAdd(Splat(a[k]), hn::Load(d, b + v * kLanes), sums[v]);
    }
  }
  SCULL_UNROLL_FULLY
  for (int i = Vectors; i < kSets * Vectors; ++i) sums[i % Vectors] = hn::Add(sums[i % Vectors], sums[i]);
  Finish<1, Vectors>(work, row, panel, sums);
}

// `work` is read afresh for each tile. Given a copy, the compiler keeps the ramp in registers and spills the sums.
template <int Rows, int Vectors, bool HasTaps>
HWY_NOINLINE void MultiplyTiles(const PanelWork& work, int64_t rows, int64_t first_panel, int64_t end_panel) {
  for (int64_t row = 0; row < rows; row += Rows) {
    for (int64_t panel = first_panel; panel < end_panel; ++panel)
      MultiplyTile<Rows, Vectors, HasTaps>(work, std::min(row, rows - Rows), panel);
  }
}

template <int Rows, int Vectors>
void MultiplyRows(const PanelWork& work) {
  const int64_t rows = work.block.rows;
  // A few rows left over go one by one. More make a whole tile, which overlaps the one before.
  const int64_t tiled_rows = rows < Rows ? 0 : rows % Rows * 2 < Rows ? rows - rows % Rows : rows;
  const auto tiles =
      work.block.tap_rows != nullptr ? MultiplyTiles<Rows, Vectors, true> : MultiplyTiles<Rows, Vectors, false>;
  // Shallow panels go by each tile in turn, so that the output is written in order. A deep one goes over all the rows
  // while it is in the cache.
  constexpr int64_t kCachedFloats = 4 << 10;
  const int64_t group = work.panel_floats > kCachedFloats / 8 ? 1 : kCachedFloats / work.panel_floats;
  for (int64_t first = 0; first < work.panels; first += group) {
    const int64_t end = std::min(first + group, work.panels);
    if (tiled_rows > 0) tiles(work, tiled_rows, first, end);
    for (int64_t row = tiled_rows; row < rows; ++row) {
      for (int64_t panel = first; panel < end; ++panel) MultiplyRow<Vectors>(work, row, panel);
    }
  }
}

}  // namespace

int64_t FloatLanes() { return kLanes; }

void MultiplyPanels(const GemmBlock& block, const PanelLayout& layout, const float* packed, int64_t first_panel,
                    int64_t end_panel) {
  const int64_t run = layout.depth / block.taps;
  const VectorRamp ramp(block.ramp);
  // All panels are alike, but for the last if it has another width or is padded.
  const int64_t regular_end =
      std::min(end_panel, layout.columns == layout.FirstColumn(layout.panels) ? layout.panels : layout.panels - 1);
  for (int64_t panel = first_panel; panel < end_panel; panel = std::max(panel + 1, regular_end)) {
    const int64_t vectors = layout.Vectors(panel);
    const int64_t first_column = layout.FirstColumn(panel);
    const int64_t spill = std::max<int64_t>(first_column + vectors * kLanes - layout.columns, 0);
    const bool may_spill = layout.panels == 1 && block.out_stride == layout.columns;
    PanelWork work{.block = block,
                   .packed = packed + layout.Offset(panel),
                   .panels = std::max<int64_t>(regular_end - panel, 1),
                   .panel_floats = vectors * kLanes * (layout.depth + 1),
                   .run = run,
                   .last_lanes = kLanes - spill,
                   .whole_rows = spill == 0  ? block.rows
                                 : may_spill ? block.rows - CeilDiv(spill, layout.columns)
                                             : 0,
                   .ramp = ramp};
    work.block.out += first_column;
    if (block.residual != nullptr) work.block.residual += first_column;
    if (vectors == 1) {
      MultiplyRows<8, 1>(work);
    } else if (vectors == 2) {
      MultiplyRows<kHas32Registers ? 8 : 6, 2>(work);
    } else {
      MultiplyRows<kHas32Registers ? 8 : 4, 3>(work);
    }
  }
}

void PackPanels(const MatrixToPack& matrix, const PanelLayout& layout, int64_t first_panel, int64_t end_panel,
                float* packed) {
  const Vec scale = Splat(matrix.scale);
  for (int64_t panel = first_panel; panel < end_panel; ++panel) {
    const int64_t first = layout.FirstColumn(panel);
    const int64_t width = layout.Vectors(panel) * kLanes;
    const int64_t columns = std::min(width, layout.columns - first);
    float* out = packed + layout.Offset(panel);
    std::fill_n(out, columns < width ? width * (layout.depth + 1) : width, 0.0F);
    if (matrix.bias != nullptr) std::copy_n(matrix.bias + first, columns, out);
    out += width;
    const float* source = matrix.data + first * matrix.column_stride;
    if (matrix.column_stride == 1) {
      for (int64_t k = 0; k < layout.depth; ++k, source += matrix.depth_stride, out += width) {
        ForEachVector(columns,
                      [&](auto at) HWY_ATTR { hn::Store(hn::Mul(at.Load(source), scale), Floats(), out + at.index); });
      }
      continue;
    }
    for (int64_t k = 0; k < layout.depth; ++k, source += matrix.depth_stride, out += width) {
      for (int64_t n = 0; n < columns; ++n) out[n] = source[n * matrix.column_stride] * matrix.scale;
    }
  }
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(FloatLanes);
HWY_EXPORT(MultiplyPanels);
HWY_EXPORT(PackPanels);

PanelLayout::PanelLayout(int64_t depth, int64_t columns)
    : depth(depth),
      columns(columns),
      lanes(HWY_DYNAMIC_DISPATCH(FloatLanes)()),
      vectors(CeilDiv(columns, lanes)),
      panels(vectors == 1 ? 1 : vectors / 2) {}

void PackPanels(const MatrixToPack& matrix, const PanelLayout& layout, int64_t first_panel, int64_t end_panel,
                float* packed) {
  HWY_DYNAMIC_DISPATCH(PackPanels)(matrix, layout, first_panel, end_panel, packed);
}

void MultiplyPanels(const GemmBlock& block, const PanelLayout& layout, const float* packed, int64_t first_panel,
                    int64_t end_panel) {
  HWY_DYNAMIC_DISPATCH(MultiplyPanels)(block, layout, packed, first_panel, end_panel);
}

}  // namespace scull::core
#endif
