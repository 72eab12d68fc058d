#include "operators/cpu/narrow/rounding.h"

#include <algorithm>
#include <bit>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/narrow/rounding.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"
#include "platform/dot_products-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {
namespace {

// `level_at` gives a vector of levels as floats. It is also told which of four in a row that is.
template <typename LevelAt>
HWY_INLINE HWY_FLATTEN void StoreLevels(int64_t count, int zero, uint8_t* out, const LevelAt& level_at) {
  constexpr int64_t kAtOnce = int64_t{4} * kLanes;
  WordVec levels[4];
  int64_t start = 0;
  for (; start + kAtOnce <= count; start += kAtOnce) {
    SCULL_UNROLL_FULLY
    for (int64_t i = 0; i < 4; ++i) levels[i] = NearestLevel(level_at(WholeVector{start + i * kLanes}, i));
    StoreAsBytes(levels, zero, out + start);
  }
  if (start == count) return;
  SCULL_UNROLL_FULLY
  for (int64_t i = 0; i < 4; ++i) {
    const int64_t at = start + i * kLanes;
    levels[i] = at >= count ? hn::Zero(Words())
                            : NearestLevel(level_at(PartVector{at, std::min<int64_t>(count - at, kLanes)}, i));
  }
  StoreAsBytes(levels, zero, out + start);
}

template <bool Adjusts>
HWY_INLINE Vec LoadAdjusted(const auto& at, const float* row, Adjustment adjustment) {
  if constexpr (Adjusts) return hn::MulAdd(at.Load(row), at.Load(adjustment.factors), at.Load(adjustment.offsets));
  return at.Load(row);
}

// The range always holds 0, which padding needs. As signed integers, floats' bits are in order above 0, and as unsigned
// ones in reverse order below it. Unlike the floats' own maximum, those two keep a NaN.
template <bool Adjusts>
HWY_INLINE ByteScale ScaleOfRow(int64_t count, const float* row, Adjustment adjustment) {
  const hn::RebindToUnsigned<Words> naturals;
  WordVec above = hn::Zero(Words());
  auto below = hn::BitCast(naturals, Splat(-0.0F));
  ForEachVector(count, [&](auto at) HWY_ATTR {
    const Vec x = LoadAdjusted<Adjusts>(at, row, adjustment);
    above = hn::Max(above, hn::BitCast(Words(), x));
    below = hn::Max(below, hn::BitCast(naturals, x));
  });
  const float highest = std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(Words(), above))) * (1.0F / 256);
  const float lowest = std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(naturals, below))) * (1.0F / 256);
  constexpr float kSmallestStep = 1e-37F;
  const float step = (highest - lowest) * (256.0F / 255);
  if (!(step >= kSmallestStep && step <= std::numeric_limits<float>::max())) return {step * 0, 0};
  return {step, std::nearbyint(lowest * -256 / step)};
}

template <bool Adjusts>
void RoundRows(int64_t rows, int64_t count, const float* in, Adjustment adjustment, uint8_t* out, int64_t out_stride,
               ByteScale* scales) {
  // A few rows go together, so that each one's scale has time to arrive, and they are still in the cache after.
  const int64_t together = std::clamp<int64_t>(4096 / std::max<int64_t>(count, 1), 1, 8);
  for (int64_t first = 0; first < rows; first += together) {
    const int64_t end = std::min(first + together, rows);
    for (int64_t row = first; row < end; ++row) scales[row] = ScaleOfRow<Adjusts>(count, in + row * count, adjustment);
    for (int64_t row = first; row < end; ++row) {
      const ByteScale scale = scales[row];
      const Vec per_unit = Splat(scale.step > 0 ? 1 / scale.step : 0);
      StoreLevels(count, static_cast<int>(scale.zero), out + row * out_stride,
                  [&](auto at, int64_t /*of_four*/)
                      HWY_ATTR { return hn::Mul(LoadAdjusted<Adjusts>(at, in + row * count, adjustment), per_unit); });
    }
  }
}

}  // namespace

void RowsToBytes(int64_t rows, int64_t count, const float* in, Adjustment adjustment, uint8_t* out, int64_t out_stride,
                 ByteScale* scales) {
  (adjustment.factors != nullptr ? RoundRows<true> : RoundRows<false>)(rows, count, in, adjustment, out, out_stride,
                                                                       scales);
}

bool ToFixedBytes(const FixedLevels& levels, int64_t count, const float* in, uint8_t* out) {
  const Vec per_unit = Splat(levels.per_unit);
  const Vec lowest = Splat(levels.lowest);
  const Vec highest = Splat(levels.highest);
  Vec sums[4] = {Splat(0), Splat(0), Splat(0), Splat(0)};  // Only a NaN can make them NaN.
  StoreLevels(count, kFixedZero, out, [&](auto at, int64_t of_four) HWY_ATTR {
    const Vec level = ClampKeepingNaN(hn::Mul(at.Load(in), per_unit), lowest, highest);
    sums[of_four] = hn::Add(sums[of_four], level);
    return level;
  });
  return hn::AllFalse(Floats(), hn::IsNaN(hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]))));
}

// To the nearest, and a tie to the even one. The carry would turn some NaNs into infinities or zeros.
void ToBfloat16(int64_t count, const float* in, uint8_t* out) {
  const hn::Rebind<int16_t, Words> halves;
  ForEachVector(count, [&](auto at) HWY_ATTR {
    const Vec x = at.Load(in);
    const WordVec bits = hn::BitCast(Words(), hn::IfThenElse(hn::IsNaN(x), Splat(std::nanf("")), x));
    const WordVec is_odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(Words(), 1));
    const WordVec rounded = hn::ShiftRight<16>(hn::Add(bits, hn::Add(is_odd, hn::Set(Words(), 0x7FFF))));
    hn::StoreU(hn::DemoteTo(halves, rounded), halves, reinterpret_cast<int16_t*>(out) + at.index);
  });
}

float OfPairs(int64_t count, const float* in) {
  Vec largest = hn::Zero(Floats());
  ForEachVector(count, [&](auto at) HWY_ATTR { largest = hn::Max(largest, hn::Abs(at.Load(in))); });
#if HWY_TARGET == HWY_SCALAR
  for (int64_t i = 0; i < count; i += 2) largest = hn::Max(largest, Splat(std::abs(in[i] + in[i + 1])));
#else
  ForEachVector(count, [&](auto at) HWY_ATTR {
    const Vec x = at.Load(in);
    largest = hn::Max(largest, hn::Abs(hn::Add(x, hn::Reverse2(Floats(), x))));
  });
#endif
  return hn::GetLane(hn::MaxOfLanes(Floats(), largest));
}

void ToLevels(const FixedLevels& levels, bool ties_to_even, float step, int64_t count, const float* in, float* out) {
  const Vec per_unit = Splat(levels.per_unit);
  const Vec lowest = Splat(levels.lowest);
  const Vec highest = Splat(levels.highest);
  const Vec factor = Splat(step);
  const Vec nearly_half = Splat(std::nextafter(0.5F, 0.0F));
  ForEachVector(count, [&](auto at) HWY_ATTR {
    const Vec x = ClampKeepingNaN(hn::Mul(at.Load(in), per_unit), lowest, highest);
    const Vec level = ties_to_even ? hn::Round(x) : hn::Trunc(hn::Add(x, hn::CopySignToAbs(nearly_half, x)));
    at.Store(hn::Mul(level, factor), out);
  });
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(RowsToBytes);
HWY_EXPORT(ToFixedBytes);
HWY_EXPORT(ToBfloat16);
HWY_EXPORT(OfPairs);
HWY_EXPORT(ToLevels);

void RoundRowsToBytes(int64_t rows, int64_t count, const float* in, Adjustment adjustment, uint8_t* out,
                      int64_t out_stride, ByteScale* scales) {
  HWY_DYNAMIC_DISPATCH(RowsToBytes)(rows, count, in, adjustment, out, out_stride, scales);
}

bool RoundToFixedBytes(const FixedLevels& levels, int64_t count, const float* in, uint8_t* out) {
  return HWY_DYNAMIC_DISPATCH(ToFixedBytes)(levels, count, in, out);
}

void RoundToBfloat16(int64_t count, const float* in, uint8_t* out) { HWY_DYNAMIC_DISPATCH(ToBfloat16)(count, in, out); }

float LargestOfPairs(int64_t count, const float* in) { return HWY_DYNAMIC_DISPATCH(OfPairs)(count, in); }

void RoundToLevels(const FixedLevels& levels, bool ties_to_even, float step, int64_t count, const float* in,
                   float* out) {
  HWY_DYNAMIC_DISPATCH(ToLevels)(levels, ties_to_even, step, count, in, out);
}

}  // namespace scull::core
#endif
