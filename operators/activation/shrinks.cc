// The shrinking activations, and others that are too rare to be worth vectors.
#include <cmath>

#include "framework/op/op_registry.h"
#include "operators/activation/unary.h"

namespace scull::core {
namespace shrinks {
namespace {

using namespace unary;

constexpr Unary kHardShrink{.type = "hard_shrink",
                            .doc = "X, or 0 within the threshold of 0.",
                            .constants = {{{"threshold", 0.5}}},
                            .value = [](double x, const Constants& c) { return std::abs(x) <= c[0] ? 0 : x; },
                            .slope = [](double x, const Constants& c) { return std::abs(x) > c[0] ? 1.0 : 0.0; }};

constexpr Unary kSoftShrink{
    .type = "softshrink",
    .doc = "X moved towards 0 by lambda, but not past it.",
    .constants = {{{"lambda", 0.5}}},
    .value = [](double x, const Constants& c) { return x - std::clamp(x, -std::abs(c[0]), std::abs(c[0])); },
    .slope = [](double x, const Constants& c) { return std::abs(x) > c[0] ? 1.0 : 0.0; }};

constexpr Unary kTanhShrink{.type = "tanh_shrink",
                            .doc = "X - tanh(X).",
                            .value = [](double x, const Constants&) { return x - std::tanh(x); },
                            .slope = [](double x, const Constants&) { return std::pow(std::tanh(x), 2); }};

constexpr Unary kThresholdedRelu{.type = "thresholded_relu",
                                 .doc = "X above the threshold, and else a value.",
                                 .constants = {{{"threshold", 1}, {"value", 0}}},
                                 .value = [](double x, const Constants& c) { return x <= c[0] ? c[1] : x; },
                                 .slope = [](double x, const Constants& c) { return x > c[0] ? 1.0 : 0.0; }};

constexpr Unary kCelu{.type = "celu",
                      .doc = "X, or below 0 alpha * (exp(X / alpha) - 1).",
                      .constants = {{{"alpha", 1}}},
                      .value = [](double x, const Constants& c) { return x < 0 ? c[0] * std::expm1(x / c[0]) : x; },
                      .slope = [](double x, const Constants& c) { return x < 0 ? std::exp(x / c[0]) : 1; }};

constexpr Unary kScaledTanh{
    .type = "stanh",
    .doc = "scale_b * tanh(scale_a * X).",
    .constants = {{{"scale_a", 0.67}, {"scale_b", 1.7159}}},
    .value = [](double x, const Constants& c) { return c[1] * std::tanh(c[0] * x); },
    .slope = [](double x, const Constants& c) { return c[0] * c[1] * (1 - std::pow(std::tanh(c[0] * x), 2)); }};

constexpr Unary kRandomRelu{.type = "rrelu",
                            .doc = "leaky_relu with the slope midway between two. Inference only.",
                            .constants = {{{"lower", 1.0 / 8}, {"upper", 1.0 / 3}}},
                            .resolve =
                                [](OpDesc& op, Release /*release*/) {
                                  Require(op.attrs.Bool("is_test", false),
                                          "it draws its slopes, which is not supported; export for inference");
                                },
                            .value = [](double x, const Constants& c) { return x < 0 ? x * (c[0] + c[1]) / 2 : x; }};

}  // namespace
}  // namespace shrinks

void AddShrinkOps(OpRegistry& registry) {
  using namespace shrinks;
  AddUnary<kHardShrink, kSoftShrink, kTanhShrink, kThresholdedRelu, kCelu, kScaledTanh, kRandomRelu>(registry);
}

}  // namespace scull::core
