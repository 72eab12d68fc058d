// Deep products go a slice at a time, so that the rows' part and the panels' stay in the cache together. The slices do
// not depend on the rows, so neither does the rounding.
#pragma once

#include <algorithm>

#include "operators/cpu/gemm/gemm_kernel.h"
#include "platform/arithmetic.h"

namespace scull::core {

inline constexpr int64_t kSliceDepth = 384;
inline bool IsWorthSlicing(int64_t depth) { return 2 * depth > 3 * kSliceDepth; }

// Whole taps, or a part of one.
struct Slice {
  int64_t first_tap = 0;
  int64_t taps = 0;
  int64_t first_float = 0;  // These two are of each tap's run.
  int64_t run = 0;
  int64_t depth_before = 0;
};

class Slices {
 public:
  Slices(int64_t taps, int64_t run)
      : taps_(taps),
        run_(run),
        taps_each_(CeilDiv(taps, CeilDiv(taps, std::max<int64_t>(kSliceDepth / run, 1)))),
        run_each_(IsWorthSlicing(run) ? RoundUp(CeilDiv(run, CeilDiv(run, kSliceDepth)), 16) : run) {}

  Slice First() const { return From(0, 0); }
  // It has no taps after the last.
  Slice After(const Slice& slice) const {
    const int64_t end = slice.first_float + slice.run;
    return end < run_ ? From(slice.first_tap, end) : From(slice.first_tap + slice.taps, 0);
  }

 private:
  Slice From(int64_t tap, int64_t first_float) const {
    return {tap, std::min(taps_each_, taps_ - tap), first_float, std::min(run_each_, run_ - first_float),
            tap * run_ + first_float};
  }

  int64_t taps_;
  int64_t run_;
  int64_t taps_each_;
  int64_t run_each_;
};

// Each slice adds to what the one before has stored, and the last one finishes the sums.
inline GemmBlock SliceOf(GemmBlock block, const Slice& slice, bool is_last) {
  const bool is_first = slice.depth_before == 0;
  block.taps = slice.taps;
  if (block.tap_rows != nullptr) {
    block.tap_rows += slice.first_tap * block.a_stride;
  } else {
    block.a += slice.first_tap * block.tap_stride;
  }
  if (!is_first) block.residual = block.out;
  if (!is_last) block.activation = nullptr;
  if (!(block.bias == Bias::kFirst ? is_first : is_last)) block.bias = Bias::kNever;
  return block;
}

}  // namespace scull::core
