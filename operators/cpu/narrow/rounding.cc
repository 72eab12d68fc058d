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

// `level_at` gives a vector of levels as floats.
template <typename LevelAt>
HWY_INLINE HWY_FLATTEN void StoreLevels(int64_t count, int zero, uint8_t* out, const LevelAt& level_at) {
  constexpr int64_t kAtOnce = int64_t{4} * kLanes;
  WordVec levels[4];
  int64_t start = 0;
  for (; start + kAtOnce <= count; start += kAtOnce) {
    SCULL_UNROLL_FULLY
    for (int64_t i = 0; i < 4; ++i) levels[i] = hn::NearestInt(level_at(WholeVector{start + i * kLanes}));
    StoreAsBytes(levels, zero, out + start);
  }
  if (start == count) return;
  SCULL_UNROLL_FULLY
  for (int64_t i = 0; i < 4; ++i) {
    const int64_t at = start + i * kLanes;
    levels[i] = at >= count ? hn::Zero(Words())
                            : hn::NearestInt(level_at(PartVector{at, std::min<int64_t>(count - at, kLanes)}));
  }
  StoreAsBytes(levels, zero, out + start);
}

template <bool HasFactors>
HWY_INLINE Vec LoadScaled(const auto& at, const float* row, const float* factors) {
  if constexpr (HasFactors) return hn::Mul(at.Load(row), at.Load(factors));
  return at.Load(row);
}

// The range always holds 0, which padding needs. As signed integers, floats' bits are in order above 0, and as unsigned
// ones in reverse order below it. Unlike the floats' own maximum, those two keep a NaN.
template <bool HasFactors>
HWY_INLINE ByteScale ScaleOfRow(int64_t count, const float* row, const float* factors) {
  const hn::RebindToUnsigned<Words> naturals;
  WordVec above = hn::Zero(Words());
  auto below = hn::BitCast(naturals, Splat(-0.0F));
  ForEachVector(count, [&](auto at) HWY_ATTR {
    const Vec x = LoadScaled<HasFactors>(at, row, factors);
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

template <bool HasFactors>
void RoundRows(int64_t rows, int64_t count, const float* in, const float* factors, uint8_t* out, int64_t out_stride,
               ByteScale* scales) {
  // A few rows go together, so that each one's scale has time to arrive, and they are still in the cache after.
  const int64_t together = std::clamp<int64_t>(4096 / std::max<int64_t>(count, 1), 1, 8);
  for (int64_t first = 0; first < rows; first += together) {
    const int64_t end = std::min(first + together, rows);
    for (int64_t row = first; row < end; ++row) scales[row] = ScaleOfRow<HasFactors>(count, in + row * count, factors);
    for (int64_t row = first; row < end; ++row) {
      const ByteScale scale = scales[row];
      const Vec per_unit = Splat(scale.step > 0 ? 1 / scale.step : 0);
      StoreLevels(count, static_cast<int>(scale.zero), out + row * out_stride, [&](auto at) HWY_ATTR {
        return hn::Mul(LoadScaled<HasFactors>(at, in + row * count, factors), per_unit);
      });
    }
  }
}

}  // namespace

void RowsToBytes(int64_t rows, int64_t count, const float* in, const float* factors, uint8_t* out, int64_t out_stride,
                 ByteScale* scales) {
  (factors != nullptr ? RoundRows<true> : RoundRows<false>)(rows, count, in, factors, out, out_stride, scales);
}

bool ToFixedBytes(const FixedLevels& levels, int64_t count, const float* in, uint8_t* out) {
  const Vec per_unit = Splat(levels.per_unit);
  const Vec lowest = Splat(levels.lowest);
  const Vec highest = Splat(levels.highest);
  auto is_nan = hn::FirstN(Floats(), 0);
  StoreLevels(count, kFixedZero, out, [&](auto at) HWY_ATTR {
    const Vec x = hn::Mul(at.Load(in), per_unit);
    is_nan = hn::Or(is_nan, hn::IsNaN(x));
    return hn::Min(hn::Max(x, lowest), highest);
  });
  return hn::AllFalse(Floats(), is_nan);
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

void RoundRowsToBytes(int64_t rows, int64_t count, const float* in, const float* factors, uint8_t* out,
                      int64_t out_stride, ByteScale* scales) {
  HWY_DYNAMIC_DISPATCH(RowsToBytes)(rows, count, in, factors, out, out_stride, scales);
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
