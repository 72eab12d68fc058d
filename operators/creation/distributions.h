// Real numbers as Paddle's builds draw them. The standard library's distributions change between releases: those of
// GCC 16 make other numbers of the same engine.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

namespace scull::core {

// In [0, 1): as many draws as fill a T, taken as its digits from the lowest up.
template <typename T, typename Engine>
T DrawFraction(Engine& engine) {
  constexpr long double kBase = static_cast<long double>(Engine::max() - Engine::min()) + 1;
  constexpr int kDraws = kBase >= static_cast<long double>(uint64_t{1} << std::numeric_limits<T>::digits) ? 1 : 2;
  T digits = 0;
  T place = 1;
  for (int draw = 0; draw < kDraws; ++draw) {
    digits += static_cast<T>(engine() - Engine::min()) * place;
    place = static_cast<T>(place * kBase);
  }
  return std::min(digits / place, 1 - std::numeric_limits<T>::epsilon() / 2);
}

template <typename T>
struct UniformReals {
  T low;
  T high;

  T operator()(auto& engine) const { return DrawFraction<T>(engine) * (high - low) + low; }
};

// Marsaglia's polar method, which gives two at a time.
template <typename T>
struct NormalReals {
  T mean;
  T deviation;
  std::optional<T> spare;

  T operator()(auto& engine) {
    if (spare) return std::exchange(spare, std::nullopt).value() * deviation + mean;
    while (true) {
      const T x = 2 * DrawFraction<T>(engine) - 1;
      const T y = 2 * DrawFraction<T>(engine) - 1;
      const T square = x * x + y * y;
      if (square > 1 || square == 0) continue;
      const T stretch = std::sqrt(-2 * std::log(square) / square);
      spare = x * stretch;
      return y * stretch * deviation + mean;
    }
  }
};

}  // namespace scull::core
