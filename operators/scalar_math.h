// Arithmetic on one element that is defined for every input: integers wrap around, as they do in Paddle's builds.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

namespace scull::core {

// The type in which T's sums and products cannot overflow.
template <typename T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

template <typename T>
constexpr T Plus(T x, T y) {
  return static_cast<T>(static_cast<Wrapping<T>>(x) + static_cast<Wrapping<T>>(y));
}

template <typename T>
constexpr T Minus(T x, T y) {
  return static_cast<T>(static_cast<Wrapping<T>>(x) - static_cast<Wrapping<T>>(y));
}

template <typename T>
constexpr T Times(T x, T y) {
  return static_cast<T>(static_cast<Wrapping<T>>(x) * static_cast<Wrapping<T>>(y));
}

template <typename T>
constexpr bool IsNaN(T x) {
  return x != x;  // NOLINT(misc-redundant-expression): <cmath> would slow the build of every op.
}

// These two let a NaN through.
template <typename T>
constexpr T Larger(T x, T y) {
  return x > y || IsNaN(x) ? x : y;
}

template <typename T>
constexpr T Smaller(T x, T y) {
  return x < y || IsNaN(x) ? x : y;
}

// A cast. A float that does not fit an integer, or a NaN, gives what x86 does: the lowest int32 or int64, which
// narrower types then cut short.
template <typename To, typename From>
constexpr To Convert(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> && !std::is_same_v<To, bool>) {
    using Wide = std::conditional_t<sizeof(To) == sizeof(int64_t), int64_t, int32_t>;
    constexpr Wide kLowest = std::numeric_limits<Wide>::lowest();
    const bool fits = value >= static_cast<From>(kLowest) && value < -static_cast<From>(kLowest);
    return static_cast<To>(fits ? static_cast<Wide>(value) : kLowest);
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace scull::core
