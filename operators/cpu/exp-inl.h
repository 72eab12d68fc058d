// Compiled once for each Highway target.
#if defined(SCULL_OPERATORS_CPU_EXP_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SCULL_OPERATORS_CPU_EXP_INL_H_
#undef SCULL_OPERATORS_CPU_EXP_INL_H_
#else
#define SCULL_OPERATORS_CPU_EXP_INL_H_
#endif

#include <hwy/contrib/math/math-inl.h>

#include <numbers>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {

// Highway's Exp is wrong for NaN and above 104, where the result is infinite anyway.
HWY_INLINE Vec Exp(Vec x) {
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(Floats(), ClampKeepingNaN(x, Splat(-104), Splat(100))));
}

// Quicker, where it does not matter that results under 5e-38 are too large.
HWY_INLINE Vec NormalExp(Vec x) {
  // Adding this rounds to a whole number n, and leaves in the low bits the exponent of 2^(n - 1). The series is
  // doubled to make up for that, since 2^n overflows before the result does.
  const Vec rounder = Splat(0x1.8p23F + 126);
  x = ClampKeepingNaN(x, Splat(-86), Splat(89));
  const Vec biased = hn::MulAdd(x, Splat(std::numbers::log2e_v<float>), rounder);
  const Vec n = hn::Sub(biased, rounder);
  constexpr float kLn2High = 0x1.62p-1F;  // Short, so that its product with n is exact.
  const Vec r =
      hn::NegMulAdd(n, Splat(static_cast<float>(std::numbers::ln2 - kLn2High)), hn::NegMulAdd(n, Splat(kLn2High), x));
  Vec series = hn::MulAdd(r, Splat(2.0F / 5040), Splat(2.0F / 720));
  SCULL_UNROLL_FULLY
  for (const float term : {2.0F / 120, 2.0F / 24, 2.0F / 6, 1.0F, 2.0F, 2.0F})
    series = hn::MulAdd(series, r, Splat(term));
  return hn::Mul(series, hn::BitCast(Floats(), hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), biased))));
}

// 2^x, for x from -127, which gives 0, to 127. The polynomial is the minimax one, within 1e-7 from -1/2 to 1/2.
HWY_INLINE Vec Exp2(Vec x) {
  const Vec rounder = Splat(0x1.8p23F + 127);
  const Vec biased = hn::Add(x, rounder);
  const Vec r = hn::Sub(x, hn::Sub(biased, rounder));
  Vec series = Splat(0.00132647423F);
  SCULL_UNROLL_FULLY
  for (const float term : {0.00967151798F, 0.0555073376F, 0.240222420F, 0.693146978F, 1.0F})
    series = hn::MulAdd(series, r, Splat(term));
  return hn::Mul(series, hn::BitCast(Floats(), hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), biased))));
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
