// The elementary functions.
#include <cmath>
#include <numbers>

#include "operators/activation/unary.h"
#include "operators/scalar_math.h"

namespace scull::core {
namespace functions {
namespace {

using namespace unary;

double Sign(double x, const Constants& /*constants*/) { return x > 0 ? 1 : x < 0 ? -1 : x; }
double Flat(double /*x*/, const Constants& /*constants*/) { return 0; }
int64_t Unchanged(int64_t x) { return x; }

constexpr Unary kExp{.type = "exp",
                     .doc = "e to the power of X.",
                     .value = [](double x, const Constants&) { return std::exp(x); },
                     .vector = VectorFunction::kExp,
                     .point = Point::kOut,
                     .slope = [](double y, const Constants&) { return y; },
                     .integers_give_floats = true};

constexpr Unary kLog{.type = "log",
                     .doc = "The natural logarithm.",
                     .value = [](double x, const Constants&) { return std::log(x); },
                     .vector = VectorFunction::kLog,
                     .slope = [](double x, const Constants&) { return 1 / x; },
                     .integers_give_floats = true};

constexpr Unary kLog2{.type = "log2",
                      .doc = "The logarithm to base 2.",
                      .value = [](double x, const Constants&) { return std::log2(x); },
                      .slope = [](double x, const Constants&) { return std::numbers::log2e / x; },
                      .integers_give_floats = true};

constexpr Unary kLog10{.type = "log10",
                       .doc = "The logarithm to base 10.",
                       .value = [](double x, const Constants&) { return std::log10(x); },
                       .slope = [](double x, const Constants&) { return std::numbers::log10e / x; },
                       .integers_give_floats = true};

constexpr Unary kLog1p{.type = "log1p",
                       .doc = "log(1 + X).",
                       .value = [](double x, const Constants&) { return std::log1p(x); },
                       .slope = [](double x, const Constants&) { return 1 / (1 + x); },
                       .integers_give_floats = true};

constexpr Unary kSquare{.type = "square",
                        .doc = "X * X.",
                        .value = [](double x, const Constants&) { return x * x; },
                        .vector = VectorFunction::kSquare,
                        .slope = [](double x, const Constants&) { return 2 * x; },
                        .vector_slope = VectorSlope::kSquare,
                        .on_integers = [](int64_t x) { return Times(x, x); }};

constexpr Unary kSqrt{.type = "sqrt",
                      .doc = "The square root.",
                      .value = [](double x, const Constants&) { return std::sqrt(x); },
                      .vector = VectorFunction::kSqrt,
                      .point = Point::kOut,
                      .slope = [](double y, const Constants&) { return 0.5 / y; }};

constexpr Unary kRsqrt{.type = "rsqrt",
                       .doc = "1 / sqrt(X).",
                       .value = [](double x, const Constants&) { return 1 / std::sqrt(x); },
                       .vector = VectorFunction::kRsqrt,
                       .point = Point::kOut,
                       .slope = [](double y, const Constants&) { return -0.5 * y * y * y; }};

constexpr Unary kReciprocal{.type = "reciprocal",
                            .doc = "1 / X.",
                            .value = [](double x, const Constants&) { return 1 / x; },
                            .vector = VectorFunction::kReciprocal,
                            .point = Point::kOut,
                            .slope = [](double y, const Constants&) { return -y * y; }};

constexpr Unary kAbs{.type = "abs",
                     .doc = "The absolute value.",
                     .value = [](double x, const Constants&) { return std::abs(x); },
                     .vector = VectorFunction::kAbs,
                     .slope = Sign,
                     .on_integers = [](int64_t x) { return x < 0 ? Minus<int64_t>(0, x) : x; }};

constexpr Unary kSign{
    .type = "sign", .doc = "-1, 0 or 1, by the sign of X.", .value = Sign, .on_integers = [](int64_t x) {
      return std::clamp<int64_t>(x, -1, 1);
    }};

constexpr Unary kSin{.type = "sin",
                     .doc = "The sine.",
                     .value = [](double x, const Constants&) { return std::sin(x); },
                     .slope = [](double x, const Constants&) { return std::cos(x); }};

constexpr Unary kCos{.type = "cos",
                     .doc = "The cosine.",
                     .value = [](double x, const Constants&) { return std::cos(x); },
                     .slope = [](double x, const Constants&) { return -std::sin(x); }};

constexpr Unary kTan{.type = "tan",
                     .doc = "The tangent.",
                     .value = [](double x, const Constants&) { return std::tan(x); },
                     .slope = [](double x, const Constants&) { return std::pow(std::cos(x), -2); }};

constexpr Unary kAtan{.type = "atan",
                      .doc = "The inverse tangent.",
                      .value = [](double x, const Constants&) { return std::atan(x); },
                      .slope = [](double x, const Constants&) { return 1 / (1 + x * x); }};

constexpr Unary kAsin{.type = "asin",
                      .doc = "The inverse sine.",
                      .value = [](double x, const Constants&) { return std::asin(x); },
                      .slope = [](double x, const Constants&) { return 1 / std::sqrt(1 - x * x); }};

constexpr Unary kAcos{.type = "acos",
                      .doc = "The inverse cosine.",
                      .value = [](double x, const Constants&) { return std::acos(x); },
                      .slope = [](double x, const Constants&) { return -1 / std::sqrt(1 - x * x); }};

constexpr Unary kSinh{.type = "sinh",
                      .doc = "The hyperbolic sine.",
                      .value = [](double x, const Constants&) { return std::sinh(x); },
                      .slope = [](double x, const Constants&) { return std::cosh(x); }};

constexpr Unary kCosh{.type = "cosh",
                      .doc = "The hyperbolic cosine.",
                      .value = [](double x, const Constants&) { return std::cosh(x); },
                      .slope = [](double x, const Constants&) { return std::sinh(x); }};

constexpr Unary kAsinh{.type = "asinh",
                       .doc = "The inverse hyperbolic sine.",
                       .value = [](double x, const Constants&) { return std::asinh(x); },
                       .slope = [](double x, const Constants&) { return 1 / std::hypot(x, 1); }};

constexpr Unary kAcosh{.type = "acosh",
                       .doc = "The inverse hyperbolic cosine.",
                       .value = [](double x, const Constants&) { return std::acosh(x); },
                       .slope = [](double x, const Constants&) { return 1 / std::sqrt(x * x - 1); }};

constexpr Unary kAtanh{.type = "atanh",
                       .doc = "The inverse hyperbolic tangent.",
                       .value = [](double x, const Constants&) { return std::atanh(x); },
                       .slope = [](double x, const Constants&) { return 1 / (1 - x * x); }};

constexpr Unary kExpm1{.type = "expm1",
                       .doc = "exp(X) - 1.",
                       .value = [](double x, const Constants&) { return std::expm1(x); },
                       .point = Point::kOut,
                       .slope = [](double y, const Constants&) { return y + 1; },
                       .integers_give_floats = true};

constexpr Unary kErf{
    .type = "erf",
    .doc = "The error function.",
    .value = [](double x, const Constants&) { return std::erf(x); },
    .slope = [](double x, const Constants&) { return 2 * std::numbers::inv_sqrtpi * std::exp(-x * x); }};

constexpr Unary kFloor{.type = "floor",
                       .doc = "X rounded down.",
                       .value = [](double x, const Constants&) { return std::floor(x); },
                       .vector = VectorFunction::kFloor,
                       .point = Point::kNone,
                       .slope = Flat,
                       .on_integers = Unchanged};

constexpr Unary kCeil{.type = "ceil",
                      .doc = "X rounded up.",
                      .value = [](double x, const Constants&) { return std::ceil(x); },
                      .point = Point::kNone,
                      .slope = Flat,
                      .on_integers = Unchanged};

constexpr Unary kTrunc{.type = "trunc",
                       .doc = "X rounded towards zero.",
                       .value = [](double x, const Constants&) { return std::trunc(x); },
                       .on_integers = Unchanged};

double Round(double x, const Constants& c) {
  const auto [decimals, to_even] = c;
  const double unit = decimals == 0 ? 1 : std::pow(10.0, decimals);
  return (to_even != 0 ? std::nearbyint(x * unit) : std::round(x * unit)) / unit;
}

constexpr Unary kRound{
    .type = "round",
    .doc = "X rounded to some decimals: halves away from zero, or from Paddle 3 on to even.",
    .constants = {{{"decimals"}, {"scull.to_even"}}},
    .resolve = [](OpDesc& op, Release release) { op.attrs.Set("scull.to_even", int64_t{release == Release::k3_3}); },
    .value = Round,
    .point = Point::kNone,
    .slope = Flat,
    .on_integers = Unchanged};

}  // namespace
}  // namespace functions

void AddFunctionOps(OpRegistry& registry) {
  using namespace functions;
  AddUnary<kExp, kLog, kLog2, kLog10, kLog1p, kSquare, kSqrt, kRsqrt, kReciprocal, kAbs, kSign, kSin, kCos, kTan, kAtan,
           kAsin, kAcos, kSinh, kCosh, kAsinh, kAcosh, kAtanh, kExpm1, kTrunc, kErf, kFloor, kCeil, kRound>(registry);
}

}  // namespace scull::core
