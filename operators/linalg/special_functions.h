// The special functions that <cmath> lacks. They are Eigen's, behind this header so that one file pays for including
// it.
#pragma once

namespace scull::core {

double LogGamma(double x);
// The derivative of that order of the digamma function.
double Polygamma(double order, double x);
// Regularised.
double UpperIncompleteGamma(double a, double x);
double InverseErf(double x);
// The modified Bessel function of the first kind, of order 0 or 1. If it is scaled, that is by exp(-|x|).
double BesselI(int order, bool is_scaled, double x);

}  // namespace scull::core
