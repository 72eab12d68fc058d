// Each instruction set's vectors against the C library. Paddle's answers for all of these ops are replayed elsewhere.
#include <cmath>
#include <numbers>

#include "tests/operators/op_test.h"

namespace scull::core {
namespace {

using Function = double (*)(double);

// Keeps away from multiples of 1/4, where the kinks are.
Array OffTheKinks(const Shape& shape, double low, double high) {
  Array x = Random(shape, 0, low, high);
  for (double& value : x.values) value = static_cast<float>(0.6 * std::floor(4 * value) / 4 + 0.4 * value + 0.075);
  return x;
}

OpCase Unary(const char* op, const std::string& name, const Array& x, Function f, Attributes attrs = {}) {
  Array out = x;
  for (double& value : out.values) value = static_cast<float>(f(value));
  return {.op = op, .name = name, .inputs = {{"X", x}}, .attrs = std::move(attrs), .want = {{"Out", out}}};
}

double Sigmoid(double v) { return 1 / (1 + std::exp(-v)); }
double Relu(double v) { return v < 0 ? 0 : v; }

struct Row {
  const char* op;
  Function f;
  Attributes attrs;
  double low = -8;
  const char* form = "";
};

void AddFunctions(OpCases& cases) {
  const Attributes odd = {{"threshold", 2.0}, {"scale", 4.0}, {"offset", 1.0}};
  const std::vector<Row> rows = {
      {"relu", Relu},
      {"relu6", [](double v) { return std::clamp(v, 0.0, 6.0); }, odd},
      {"hard_sigmoid", [](double v) { return std::clamp(0.2 * v + 0.5, 0.0, 1.0); }},
      {"hard_swish", [](double v) { return v * std::clamp(v + 3, 0.0, 6.0) / 6; }, odd},
      {"leaky_relu", [](double v) { return v < 0 ? v / 4 : v; }, {{"alpha", 0.25}}},
      {"elu", [](double v) { return v < 0 ? 2 * std::expm1(v) : v; }, {{"alpha", 2.0}}},
      {"sigmoid", Sigmoid},
      {"tanh", [](double v) { return std::tanh(v); }},
      {"silu", [](double v) { return v * Sigmoid(v); }},
      {"mish", [](double v) { return v * std::tanh(std::log1p(std::exp(v))); }},
      {"gelu", [](double v) { return v * std::erfc(-v / std::numbers::sqrt2) / 2; }},
      {"gelu",
       [](double v) { return v * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (v + 0.044715 * v * v * v))) / 2; },
       {{"approximate", 1}},
       -8,
       "ByTanh"},
      {"exp", [](double v) { return std::exp(v); }},
      {"abs", [](double v) { return std::abs(v); }},
      {"floor", [](double v) { return std::floor(v); }},
      {"square", [](double v) { return v * v; }},
      {"pow", [](double v) { return v * v * v; }, {{"factor", 3.0}}},
      {"log", [](double v) { return std::log(v); }, {}, 1},
      {"sqrt", [](double v) { return std::sqrt(v); }, {}, 1},
      {"rsqrt", [](double v) { return 1 / std::sqrt(v); }, {}, 1},
      {"reciprocal", [](double v) { return 1 / v; }, {}, 1},
  };
  for (const auto& [op, f, attrs, low, form] : rows) {
    cases.push_back(Unary(op, std::string("Random") + form, OffTheKinks({2, 5, 7, 9}, low, 8), f, attrs));
    cases.push_back(Unary(op, std::string("Extremes") + form, {{4}, {NAN, -200, 0, 200}}, f, attrs));
    cases.back().smooth = false;
  }

  const Array large = OffTheKinks({2, 19, 31, 37}, -8, 8);
  cases.push_back(Unary("relu", "OnThreads", large, Relu));
  cases.push_back(Unary("sigmoid", "OnThreads", large, Sigmoid));
  cases.push_back(Unary("sigmoid", "Huge", {{2}, {-1e30, 1e30}}, Sigmoid));
  cases.push_back(Unary(
      "relu6", "ThresholdInPaddle1", large, [](double v) { return std::clamp(v, 0.0, 2.0); }, odd));
  cases.back().release = Release::k1_8;
  cases.push_back(Unary(
      "hard_swish", "AttributesInPaddle1", large, [](double v) { return v * std::clamp(v + 1, 0.0, 2.0) / 4; }, odd));
  cases.back().release = Release::k1_8;
}

OpCase Prelu(const char* mode, const Shape& alpha_shape) {
  const Array x = OffTheKinks({2, 9, 3, 5}, -2, 2);
  const Array alpha = Random(alpha_shape);
  Array out = x;
  for (const Shape& at : x.Indices()) out[at] *= x[at] < 0 ? alpha[at] : 1;
  return {"prelu", mode, {{"X", x}, {"Alpha", alpha}}, {{"mode", mode}}, {{"Out", out}}};
}

}  // namespace

OpCases ActivationCases() {
  const Array two = Random({2});
  const Array three = Random({3});
  OpCases cases = {
      Prelu("all", {1, 1, 1, 1}),
      Prelu("channel", {1, 9, 1, 1}),
      Prelu("element", {1, 9, 3, 5}),
      {"relu_grad",
       "NoneAtZero",
       {{"Out", {{2}, {0, 1}}}, {"Out@GRAD", {{2}, {5, 7}}}},
       {},
       {{"X@GRAD", {{2}, {0, 7}}}}},
      {"prelu", "TooFewAlphas", {{"X", Random({1, 3})}, {"Alpha", two}}, {{"mode", "channel"}}, {}, "it must have 3"},
      {"prelu", "NoChannels", {{"X", two}, {"Alpha", two}}, {{"mode", "channel"}}, {}, "and so no channels"},
      {"pow", "ManyFactors", {{"X", two}, {"FactorTensor", two}}, {}, {}, "FactorTensor has 2 elements"},
      {"sigmoid", "Integers", {{"X", Ints({1}, {1})}}, {}, {}, "does not take int32"},
      {"tanh_grad", "Mismatch", {{"Out", two}, {"Out@GRAD", three}}, {}, {}, "Out@GRAD has the shape [3]"},
      {"softmax_grad", "Mismatch", {{"Out", two}, {"Out@GRAD", three}}, {}, {}, "Out@GRAD has 3 elements"},
  };
  AddFunctions(cases);
  return cases;
}

}  // namespace scull::core
