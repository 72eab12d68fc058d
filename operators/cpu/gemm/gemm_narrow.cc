// Products with so few columns that they would leave most lanes idle. The vectors run along the depth instead.
#include <algorithm>

#include "operators/cpu/gemm/gemm_kernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/gemm/gemm_narrow.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {
namespace {

// Lane i of the result is the sum of the lanes of sums[i].
template <int Count>
HWY_INLINE Vec SumEach(Vec* sums) {
  if constexpr (Count == 1) {
    return sums[0];
  } else {
#if HWY_TARGET != HWY_SCALAR
    SCULL_UNROLL_FULLY
    for (int i = 0; i < Count; i += 2) {
      sums[i / 2] =
          hn::Add(hn::ConcatEven(Floats(), sums[i + 1], sums[i]), hn::ConcatOdd(Floats(), sums[i + 1], sums[i]));
    }
#endif
    return SumEach<Count / 2>(sums);
  }
}

// Of one column with a vector's worth of rows. The block's last row stands in for those past it.
HWY_INLINE Vec DotProducts(const GemmBlock& block, int64_t row, int64_t run, const float* column) {
  Vec sums[kLanes];
  SCULL_UNROLL_FULLY
  for (Vec& sum : sums) sum = Splat(0);
  for (int64_t tap = 0; tap < block.taps; ++tap, column += run) {
    const float* rows[kLanes];
    if (block.tap_rows == nullptr && row + kLanes <= block.rows) {
      rows[0] = block.Run(tap, row);
      SCULL_UNROLL_FULLY
      for (int r = 1; r < kLanes; ++r) rows[r] = rows[r - 1] + block.a_stride;
    } else {
      SCULL_UNROLL_FULLY
      for (int r = 0; r < kLanes; ++r) rows[r] = block.Run(tap, std::min(row + r, block.rows - 1));
    }
    const auto add = [&](auto at) HWY_ATTR __attribute__((always_inline)) {
      const Vec weights = at.Load(column);
      SCULL_UNROLL_FULLY
      for (int r = 0; r < kLanes; ++r) sums[r] = hn::MulAdd(at.Load(rows[r]), weights, sums[r]);
    };
    ForEachVector(run, add);
  }
  return SumEach<kLanes>(sums);
}

}  // namespace

void MultiplyColumns(const GemmBlock& shared_block, const PanelLayout& layout, const float* packed) {
  const GemmBlock block = shared_block;  // A copy that no store can alias.
  const VectorActivation activation(block.activation);
  const int64_t run = layout.depth / block.taps;
  HWY_ALIGN float lanes[kLanes] = {};
  for (int64_t row = 0; row < block.rows; row += kLanes) {
    const int64_t rows = std::min<int64_t>(kLanes, block.rows - row);
    for (int64_t n = 0; n < layout.columns; ++n) {
      const float* bias = packed + n * (1 + layout.depth);
      const int64_t start = row * block.out_stride + n;
      Vec sums = hn::Add(DotProducts(block, row, run, bias + 1), Splat(block.bias != Bias::kNever ? *bias : 0));
      if (block.residual != nullptr) {
        for (int64_t r = 0; r < rows; ++r) lanes[r] = block.residual[start + r * block.out_stride];
        sums = hn::Add(sums, hn::Load(Floats(), lanes));
      }
      activation.Apply<1>(Floats(), &sums);
      hn::Store(sums, Floats(), lanes);
      for (int64_t r = 0; r < rows; ++r) block.out[start + r * block.out_stride] = lanes[r];
    }
  }
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(MultiplyColumns);

void MultiplyNarrow(const GemmBlock& block, const PanelLayout& layout, const float* packed) {
  HWY_DYNAMIC_DISPATCH(MultiplyColumns)(block, layout, packed);
}

}  // namespace scull::core
#endif
