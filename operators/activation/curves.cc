// The activations that are not piecewise linear.
#include <cmath>
#include <numbers>

#include "operators/activation/unary.h"
#include "operators/logistic.h"

namespace scull::core {
namespace curves {
namespace {

using namespace unary;

constexpr Unary kSigmoid{.type = "sigmoid",
                         .doc = "1 / (1 + exp(-X)).",
                         .value = [](double x, const Constants&) { return Sigmoid(x); },
                         .vector = VectorFunction::kSigmoid,
                         .point = Point::kOut,
                         .slope = [](double y, const Constants&) { return y * (1 - y); },
                         .vector_slope = VectorSlope::kSigmoid};

constexpr Unary kLogSigmoid{.type = "logsigmoid",
                            .doc = "log(sigmoid(X)).",
                            .value = [](double x, const Constants&) { return -Softplus(-x); },
                            .slope = [](double x, const Constants&) { return Sigmoid(-x); }};

constexpr Unary kTanh{.type = "tanh",
                      .doc = "The hyperbolic tangent.",
                      .value = [](double x, const Constants&) { return std::tanh(x); },
                      .vector = VectorFunction::kTanh,
                      .point = Point::kOut,
                      .slope = [](double y, const Constants&) { return 1 - y * y; },
                      .vector_slope = VectorSlope::kTanh};

// Paddle 1.8 hands the gradient op the output, which has the sign of X, and counts 0 as negative.
void ResolveLeakyRelu(OpDesc& op, Release release) {
  op.attrs.Set("scull.zero_leaks", int64_t{release == Release::k1_8});
  if (const auto out = op.inputs.find("Out"); out != op.inputs.end()) op.inputs.try_emplace("X", out->second);
}

constexpr Unary kLeakyRelu{
    .type = "leaky_relu",
    .doc = "X, or alpha * X where X is negative.",
    .constants = {{{"alpha", 0.02F}, {"scull.zero_leaks"}}},
    .resolve = ResolveLeakyRelu,
    .value = [](double x, const Constants& c) { return x < 0 ? c[0] * x : x; },
    .vector = VectorFunction::kLeakyRelu,
    .slope = [](double x, const Constants& c) { return x < 0 || (x == 0 && c[1] != 0) ? c[0] : 1; }};

constexpr Unary kElu{.type = "elu",
                     .doc = "X, or alpha * (exp(X) - 1) where X is negative.",
                     .constants = {{{"alpha", 1}}},
                     .value = [](double x, const Constants& c) { return x < 0 ? c[0] * std::expm1(x) : x; },
                     .vector = VectorFunction::kElu,
                     .slope = [](double x, const Constants& c) { return x > 0 ? 1 : c[0] * std::exp(x); }};

constexpr Unary kSelu{.type = "selu",
                      .doc = "scale * elu(X).",
                      .constants = {{{"alpha", 1.6732632F}, {"scale", 1.050701F}}},
                      .value = [](double x, const Constants& c) { return c[1] * kElu.value(x, c); },
                      .point = Point::kOut,
                      .slope = [](double y, const Constants& c) { return y > 0 ? c[1] : y + c[0] * c[1]; }};

double Swish(double x, const Constants& c) { return x * Sigmoid(c[0] * x); }

double SwishSlope(double x, const Constants& c) {
  const double gate = Sigmoid(c[0] * x);
  return gate * (1 + c[0] * x * (1 - gate));
}

constexpr Unary kSwish{.type = "swish",
                       .doc = "X * sigmoid(X); in Paddle 1.8, X * sigmoid(beta * X).",
                       .constants = {{{"beta", 1}}},
                       .resolve =
                           [](OpDesc& op, Release release) {
                             if (release != Release::k1_8) op.attrs.Erase("beta");
                           },
                       .value = Swish,
                       .vector = VectorFunction::kSwish,
                       .slope = SwishSlope,
                       .vector_slope = VectorSlope::kSwish};

constexpr Unary kSilu{.type = "silu",
                      .doc = "X * sigmoid(X).",
                      .constants = {{{.fallback = 1}}},
                      .value = Swish,
                      .vector = VectorFunction::kSwish,
                      .slope = SwishSlope,
                      .vector_slope = VectorSlope::kSwish};

constexpr Unary kSoftplus{
    .type = "softplus",
    .doc = "log(1 + exp(beta * X)) / beta, or X above a threshold.",
    .constants = {{{"beta", 1}, {"threshold", 20}}},
    .value = [](double x, const Constants& c) { return c[0] * x > c[1] ? x : Softplus(c[0] * x) / c[0]; },
    .slope = [](double x, const Constants& c) { return c[0] * x > c[1] ? 1 : Sigmoid(c[0] * x); }};

double MishSoftplus(double x, const Constants& c) { return x > c[0] ? x : Softplus(x); }

double MishSlope(double x, const Constants& c) {
  const double softplus = MishSoftplus(x, c);
  const double gate = std::tanh(softplus);
  return gate - x * (1 - gate * gate) * std::expm1(-softplus);
}

constexpr Unary kMish{.type = "mish",
                      .doc = "X * tanh(softplus(X)).",
                      .constants = {{{"threshold", 20}}},
                      .value = [](double x, const Constants& c) { return x * std::tanh(MishSoftplus(x, c)); },
                      .vector = VectorFunction::kMish,
                      .slope = MishSlope};

constexpr Unary kSoftsign{.type = "softsign",
                          .doc = "X / (1 + abs(X)).",
                          .value = [](double x, const Constants&) { return x / (1 + std::abs(x)); },
                          .slope = [](double x, const Constants&) { return std::pow(1 + std::abs(x), -2); }};

constexpr double kNormalPeak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
constexpr double kGeluCubic = 0.044715;

double NormalBelow(double x, bool approximate) {
  if (approximate) return Sigmoid(4 * kNormalPeak * x * (1 + kGeluCubic * x * x));
  return std::erfc(-x / std::numbers::sqrt2) / 2;
}

double GeluSlope(double x, const Constants& c) {
  const bool approximate = c[0] != 0;
  const double below = NormalBelow(x, approximate);
  const double bell = approximate ? 4 * below * (1 - below) * (1 + 3 * kGeluCubic * x * x) : std::exp(-x * x / 2);
  return below + x * kNormalPeak * bell;
}

constexpr Unary kGelu{.type = "gelu",
                      .doc = "X times the normal distribution function of X, exact or approximated by tanh.",
                      .constants = {{{"approximate"}}},
                      .value = [](double x, const Constants& c) { return x * NormalBelow(x, c[0] != 0); },
                      .vector = VectorFunction::kGelu,
                      .slope = GeluSlope,
                      .vector_slope = VectorSlope::kGelu};

}  // namespace
}  // namespace curves

void AddCurveOps(OpRegistry& registry) {
  using namespace curves;
  AddUnary<kSigmoid, kLogSigmoid, kTanh, kLeakyRelu, kElu, kSelu, kSwish, kSilu, kSoftplus, kMish, kSoftsign, kGelu>(
      registry);
}

}  // namespace scull::core
