// The special functions.
#include <cmath>

#include "framework/op/op_registry.h"
#include "operators/activation/unary.h"
#include "operators/linalg/special_functions.h"

namespace scull::core {
namespace special {
namespace {

using namespace unary;

double Logit(double p) { return std::log(p / (1 - p)); }

constexpr Unary kLogGamma{.type = "lgamma",
                          .doc = "The logarithm of the magnitude of the gamma function.",
                          .value = [](double x, const Constants&) { return LogGamma(x); },
                          .slope = [](double x, const Constants&) { return Polygamma(0, x); }};

constexpr Unary kDigamma{
    .type = "digamma",
    .doc = "The derivative of lgamma.",
    .constants = {{{"scull.nan_at_zero"}}},
    .resolve = [](OpDesc& op,
                  Release release) { op.attrs.Set("scull.nan_at_zero", int64_t{release != Release::k3_3}); },
    .value = [](double x, const Constants& c) { return x == 0 && c[0] != 0 ? std::nan("") : Polygamma(0, x); },
    .slope = [](double x, const Constants&) { return Polygamma(1, x); }};

constexpr Unary kPolygamma{.type = "polygamma",
                           .doc = "The derivative of order n of digamma.",
                           .constants = {{{"n", 1}}},
                           .value = [](double x, const Constants& c) { return Polygamma(c[0], x); },
                           .has_lower_case_slots = true};

constexpr Unary kInverseErf{.type = "erfinv",
                            .doc = "The inverse error function.",
                            .value = [](double x, const Constants&) { return InverseErf(x); }};

constexpr Unary kLogit{
    .type = "logit",
    .doc = "log(X / (1 - X)), with X kept eps away from 0 and 1.",
    .constants = {{{"eps", 1e-6}}},
    .value = [](double x, const Constants& c) { return Logit(c[0] > 0 ? std::max(std::min(x, 1 - c[0]), c[0]) : x); }};

constexpr Unary kI0{.type = "i0",
                    .doc = "The modified Bessel function of order 0.",
                    .value = [](double x, const Constants&) { return BesselI(0, false, x); },
                    .has_lower_case_slots = true};

constexpr Unary kI0Scaled{.type = "i0e",
                          .doc = "The modified Bessel function of order 0, times exp(-|X|).",
                          .value = [](double x, const Constants&) { return BesselI(0, true, x); },
                          .has_lower_case_slots = true};

constexpr Unary kI1{.type = "i1",
                    .doc = "The modified Bessel function of order 1.",
                    .value = [](double x, const Constants&) { return BesselI(1, false, x); },
                    .has_lower_case_slots = true};

constexpr Unary kI1Scaled{.type = "i1e",
                          .doc = "The modified Bessel function of order 1, times exp(-|X|).",
                          .value = [](double x, const Constants&) { return BesselI(1, true, x); },
                          .has_lower_case_slots = true};

}  // namespace
}  // namespace special

void AddSpecialFunctionOps(OpRegistry& registry) {
  using namespace special;
  AddUnary<kLogGamma, kDigamma, kPolygamma, kInverseErf, kLogit, kI0, kI0Scaled, kI1, kI1Scaled>(registry);
}

}  // namespace scull::core
