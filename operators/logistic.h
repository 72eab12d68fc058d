// Functions of chances and their logarithms, in forms that do not overflow.
#pragma once

#include <cmath>

#include "operators/scalar_math.h"

namespace scull::core {

template <typename T>
T Sigmoid(T x) {
  return 1 / (1 + std::exp(-x));
}

// log(exp(x) + exp(y)).
template <typename T>
T LogSum(T x, T y) {
  const T larger = Larger(x, y);
  return std::isinf(larger) ? larger : larger + std::log1p(std::exp(Smaller(x, y) - larger));
}

inline double Softplus(double x) { return LogSum(x, 0.0); }

}  // namespace scull::core
