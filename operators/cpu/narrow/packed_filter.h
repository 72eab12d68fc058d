// What PackNarrowConv leaves: a head that describes the words after it.
#pragma once

#include "operators/cpu/narrow/narrow_conv.h"
#include "operators/cpu/narrow/narrow_kernel.h"
#include "platform/arithmetic.h"

namespace scull::core {

// Of a dense layer. The input's Adjustment follows, if it has one, and then the matrices.
struct alignas(kCacheLineBytes) PackedFilter {
  PackedFilter(const ConvGeometry& conv, const NarrowFilter& filter)
      : fixed(filter.input),
        is_pointwise(conv.IsPointwise()),
        is_bfloat16(conv.precision == Precision::kBfloat16),
        adjusts(!filter.shifts.empty() || !filter.centres.empty()),
        element_bytes(is_bfloat16 ? 2 : 1),
        passes(fixed || is_bfloat16 ? 1 : conv.y.kernel),
        tap_width(conv.x.dilation == 1 ? conv.x.kernel : 1),
        taps(conv.window() / tap_width / passes),
        run_words(CeilDiv(tap_width * conv.in_channels * element_bytes, sizeof(int32_t))),
        adjustment_floats(adjusts ? RoundUp(conv.in_channels, kCacheLineBytes / sizeof(float)) : 0),
        matrix(taps * run_words, conv.out_channels) {}

  Adjustment adjustment() const {
    const auto* factors = reinterpret_cast<const float*>(this + 1);
    return adjusts ? Adjustment{factors, factors + adjustment_floats} : Adjustment();
  }
  int64_t WordsBefore(int64_t pass) const { return 2 * adjustment_floats + pass * matrix.size(); }
  const int32_t* MatrixOf(int64_t pass) const { return reinterpret_cast<const int32_t*>(this + 1) + WordsBefore(pass); }
  DotForm form() const { return is_bfloat16 ? DotFormForBfloat16() : DotFormFor(range); }

  std::optional<FixedLevels> fixed;
  ByteRange range = ByteRange::kSmallPairs;
  bool is_pointwise;
  bool is_bfloat16;
  bool adjusts;
  int64_t element_bytes;
  // Lines that have scales of their own cannot share a sum. Each row of the window is then a matrix, and a pass.
  int64_t passes;
  int64_t tap_width;  // In pixels.
  int64_t taps;       // Of a pass.
  int64_t run_words;  // Of a tap.
  int64_t adjustment_floats;
  NarrowPanels matrix;
};

// A panel follows for each vector of channels. In the place of the sums of the weights it has the integer that cancels
// kFixedZero.
struct alignas(kCacheLineBytes) PackedDepthwise {
  const int32_t* words() const { return reinterpret_cast<const int32_t*>(this + 1); }

  FixedLevels levels;
  ByteRange range = ByteRange::kSmallPairs;
  int64_t depth_words;
};

// A depthwise word has its last tap in its lowest byte.
inline int64_t LastTapOfWord(const ConvGeometry& conv, int64_t first_tap) {
  return std::min(first_tap + 3, conv.x.kernel - 1);
}

// Of weights that are levels, in aligned pairs.
ByteRange RangeOfLevels(std::span<const float> levels);

}  // namespace scull::core
