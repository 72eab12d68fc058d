// Lets one loop body serve float, a vector at a time, and double, an element at a time. Compiled once for each target.
#if defined(SCULL_OPERATORS_CPU_TYPED_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SCULL_OPERATORS_CPU_TYPED_INL_H_
#undef SCULL_OPERATORS_CPU_TYPED_INL_H_
#else
#define SCULL_OPERATORS_CPU_TYPED_INL_H_
#endif

#include <cmath>
#include <type_traits>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {

struct OneDouble {
  int64_t index;
  HWY_INLINE double Load(const double* row) const { return row[index]; }
  HWY_INLINE void Store(double value, double* row) const { row[index] = value; }
};

// As ForEachVector.
template <typename T, typename Body>
HWY_INLINE void ForEachOf(int64_t count, const Body& body) {
  if constexpr (std::is_same_v<T, float>) {
    ForEachVector(count, body);
  } else {
    for (int64_t index = 0; index < count; ++index) body(OneDouble{index});
  }
}

// A constant of the type that such a body loads.
template <typename T>
HWY_INLINE auto Constant(double value) {
  if constexpr (std::is_same_v<T, float>) {
    return Splat(static_cast<float>(value));
  } else {
    return value;
  }
}

// Highway's own are found by their arguments.
HWY_INLINE double MulAdd(double x, double y, double z) { return x * y + z; }
HWY_INLINE double Sqrt(double x) { return std::sqrt(x); }
HWY_INLINE double IfThenElse(bool condition, double yes, double no) { return condition ? yes : no; }

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
