// Compiled once for each Highway target.
#if defined(SCULL_OPERATORS_CPU_EXP_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SCULL_OPERATORS_CPU_EXP_INL_H_
#undef SCULL_OPERATORS_CPU_EXP_INL_H_
#else
#define SCULL_OPERATORS_CPU_EXP_INL_H_
#endif

#include <hwy/contrib/math/math-inl.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {

// Highway's Exp is wrong for NaN and above 104, where the result is infinite anyway.
HWY_INLINE Vec Exp(Vec x) {
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(Floats(), ClampKeepingNaN(x, Splat(-104), Splat(100))));
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
