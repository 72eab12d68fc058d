#include "operators/linalg/special_functions.h"

#include <cmath>
#include <numbers>
#include <unsupported/Eigen/SpecialFunctions>

namespace scull::core {

// Unlike std::lgamma, it writes no global sign, and so is safe from many threads.
double LogGamma(double x) { return Eigen::numext::lgamma(x); }

double Polygamma(double order, double x) {
  constexpr double kFarBelowZero = -1e6;  // Eigen would add a term for each whole number from there up.
  if (order == 0) return x == 0 ? std::copysign(HUGE_VAL, -x) : Eigen::numext::digamma(x);
  return x < kFarBelowZero ? std::nan("") : Eigen::numext::polygamma(order, x);
}

double UpperIncompleteGamma(double a, double x) { return Eigen::numext::igammac(a, x); }

double InverseErf(double x) {
  if (!(std::abs(x) <= 1)) return std::nan("");
  // Near 0, the sum below would lose x's digits.
  if (std::abs(x) < 1e-4) return (x + std::numbers::pi / 12 * x * x * x) / (2 * std::numbers::inv_sqrtpi);
  return std::copysign(Eigen::numext::ndtri((1 - std::abs(x)) / 2), x) / std::numbers::sqrt2;
}

double BesselI(int order, bool is_scaled, double x) {
  if (order == 0) return is_scaled ? Eigen::numext::bessel_i0e(x) : Eigen::numext::bessel_i0(x);
  return is_scaled ? Eigen::numext::bessel_i1e(x) : Eigen::numext::bessel_i1(x);
}

}  // namespace scull::core
