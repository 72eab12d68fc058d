// The inner loop of a filter's gradient. Unlike a GEMM it reads the windows where they lie, along its depth.
#include "operators/cpu/outer_products.h"

#include <algorithm>

#include "platform/arithmetic.h"
#include "platform/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/outer_products.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {
namespace {

// Sets `tile`, which is [Rows, Vectors]. A window's last element stands in for those past its end.
template <int Rows, int Vectors>
HWY_NOINLINE void SumTile(const OuterProducts<float>& products, int64_t first, const float* panel, float* tile) {
  const Floats d;
  Vec sums[Rows * Vectors];
  SCULL_UNROLL_FULLY
  for (Vec& sum : sums) sum = hn::Zero(d);
  const float* elements[Rows];
  SCULL_UNROLL_FULLY
  for (int r = 0; r < Rows; ++r)
    elements[r] = products.image + products.offsets[std::min(first + r, products.window - 1)];
  const int64_t step = products.pixel_stride;
  for (int64_t line = 0; line < products.lines; ++line) {
    const float* const end = panel + products.pixels * Vectors * kLanes;
    for (int64_t at = line * products.line_stride; panel != end; panel += Vectors * kLanes, at += step) {
      Vec row[Vectors];
      SCULL_UNROLL_FULLY
      for (int v = 0; v < Vectors; ++v) row[v] = hn::Load(d, panel + v * kLanes);
      SCULL_UNROLL_FULLY
      for (int r = 0; r < Rows; ++r) {
        const Vec x = Splat(elements[r][at]);
        SCULL_UNROLL_FULLY
        for (int v = 0; v < Vectors; ++v) sums[r * Vectors + v] = hn::MulAdd(x, row[v], sums[r * Vectors + v]);
      }
    }
  }
  SCULL_UNROLL_FULLY
  for (int i = 0; i < Rows * Vectors; ++i) hn::Store(sums[i], d, tile + i * kLanes);
}

template <int Rows, int Vectors>
void AddPanel(const OuterProducts<float>& products, int64_t column, float* panel, float* sums) {
  constexpr int64_t kWidth = int64_t{Vectors} * kLanes;
  const int64_t width = std::min(kWidth, products.columns - column);
  for (int64_t pixel = 0; pixel < products.lines * products.pixels; ++pixel) {
    const float* row = products.rows + pixel * products.row_stride + column;
    ForEachVector(width,
                  [&](auto at) HWY_ATTR { hn::Store(at.Load(row), Floats(), panel + pixel * kWidth + at.index); });
  }
  HWY_ALIGN float tile[Rows * kWidth];
  for (int64_t first = 0; first < products.window; first += Rows) {
    SumTile<Rows, Vectors>(products, first, panel, tile);
    for (int64_t r = 0; r < std::min<int64_t>(Rows, products.window - first); ++r) {
      float* to = sums + (first + r) * products.columns + column;
      ForEachVector(width, [&](auto at) HWY_ATTR { at.Store(hn::Add(at.Load(to), at.Load(tile + r * kWidth)), to); });
    }
  }
}

}  // namespace

void AddOuterProducts(const OuterProducts<float>& products, float* sums) {
  const Scratch<float> panel(products.lines * products.pixels * 3 * kLanes);
  for (int64_t column = 0; column < products.columns; column += int64_t{2} * kLanes) {
    const int64_t vectors = CeilDiv(products.columns - column, kLanes);
    if (vectors == 1) return AddPanel<9, 1>(products, column, panel.data(), sums);
    if (vectors == 3) return AddPanel<4, 3>(products, column, panel.data(), sums);
    AddPanel<6, 2>(products, column, panel.data(), sums);
  }
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(AddOuterProducts);

void AddOuterProducts(const OuterProducts<float>& products, float* sums) {
  HWY_DYNAMIC_DISPATCH(AddOuterProducts)(products, sums);
}

}  // namespace scull::core
#endif
