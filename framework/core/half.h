// float16, which scull stores and converts. It computes in float32.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace scull::core {

inline float FromHalf(uint16_t bits) {
  const int exponent = bits >> 10 & 0x1F;
  const uint32_t fraction = bits & 0x3FF;
  const uint32_t rebased = exponent == 0x1F ? 0xFF : exponent + 127 - 15;
  const float magnitude =
      exponent == 0 ? static_cast<float>(fraction) * 0x1p-24F : std::bit_cast<float>(rebased << 23 | fraction << 13);
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

// To the nearest, and a tie to the even one.
inline uint16_t ToHalf(float value) {
  constexpr uint32_t kInfinity = 0x7C00;
  const float magnitude = std::abs(value);
  const uint32_t bits = std::bit_cast<uint32_t>(magnitude);
  const uint32_t rounded = (bits + 0xFFF + (bits >> 13 & 1)) >> 13;
  const uint32_t half = std::isnan(value)      ? kInfinity | 0x200
                        : magnitude < 0x1p-14F ? static_cast<uint32_t>(std::nearbyint(magnitude * 0x1p24F))
                                               : std::min(rounded - ((127 - 15) << 10), kInfinity);
  return static_cast<uint16_t>(half | (std::signbit(value) ? 0x8000 : 0));
}

}  // namespace scull::core
