// Layers in int8 and bfloat16, on each instruction set and each form of dot product.
#include <hwy/targets.h>

#include <bit>
#include <cmath>
#include <random>

#include "operators/cpu/narrow/narrow_conv.h"
#include "platform/dot_products.h"
#include "tests/support/network.h"

namespace scull::core {
namespace narrow_test {

// The target, and whether VNNI and bfloat16 are hidden.
using Cpu = std::tuple<int64_t, bool>;

class Narrow : public testing::TestWithParam<Cpu> {
 protected:
  static void Pretend(const Cpu& cpu) {
    hwy::SetSupportedTargetsForTest(std::get<0>(cpu));
    OverrideDotsForTest({.hides_instructions = std::get<1>(cpu), .always_gains = true});
  }
  void SetUp() override { Pretend(GetParam()); }
  void TearDown() override {
    hwy::SetSupportedTargetsForTest(0);
    OverrideDotsForTest({});
  }

  int64_t OneOf(const std::vector<int64_t>& choices) { return choices[engine_() % choices.size()]; }
  int64_t Between(int64_t least, int64_t most) { return least + static_cast<int64_t>(engine_() % (most - least + 1)); }

  WindowAxis Axis(int64_t kernel, int64_t most_dilation) {
    WindowAxis axis{
        .out = Between(1, 13), .kernel = kernel, .stride = OneOf({1, 1, 2}), .dilation = Between(1, most_dilation)};
    axis.pad_before = Between(0, axis.extent() / 2);
    axis.pad_after = Between(0, (axis.extent() - 1) / 2);
    axis.in = (axis.out - 1) * axis.stride + axis.extent() - axis.pad_before - axis.pad_after;
    return axis;
  }

  ConvGeometry DenseLayer() {
    const bool is_small = OneOf({0, 1}) == 1;
    const auto axis = [&] { return Axis(is_small ? 1 : OneOf({1, 2, 3, 5}), 2); };
    return {Between(1, 2), OneOf({1, 3, 8, 22, 64, 70}), OneOf({1, 8, 24, 49, 64, 100}), 1, axis(), axis()};
  }

  ConvGeometry DepthwiseLayer() {
    const int64_t channels = OneOf({2, 8, 16, 41});
    return {Between(1, 2), channels, channels, channels, Axis(OneOf({1, 3, 5}), 1), Axis(OneOf({1, 3, 4, 5, 9}), 1)};
  }

 private:
  std::mt19937 engine_{7};
};

std::vector<Cpu> EveryCpu() {
  std::vector<Cpu> cpus;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    cpus.emplace_back(target, false);
    if (target == HWY_AVX3 || HWY_ARCH_ARM_A64) cpus.emplace_back(target, true);
  }
  return cpus;
}

INSTANTIATE_TEST_SUITE_P(OnEach, Narrow, testing::ValuesIn(EveryCpu()));

Array ImageFor(const ConvGeometry& conv) { return Random({conv.batch, conv.in_channels, conv.y.in, conv.x.in}); }
Array FilterFor(const ConvGeometry& conv) {
  return Random({conv.out_channels, conv.group_inputs(), conv.y.kernel, conv.x.kernel}, 1);
}

Array Mapped(Array array, const std::function<double(double)>& map) {
  for (double& value : array.values) value = map(value);
  return array;
}

Array Levels(const Array& array, double lowest) {
  return Mapped(array, [&](double value) { return std::clamp(std::round(160 * value), lowest, 127.0); });
}

void AddConv(TestProgram& program, const ConvGeometry& conv, const std::string& x, const std::string& out) {
  program.Op("conv2d", {{"Input", {x}}, {"Filter", {"filter"}}}, {{"Output", {out}}},
             {{"strides", IntList{conv.y.stride, conv.x.stride}},
              {"dilations", IntList{conv.y.dilation, conv.x.dilation}},
              {"paddings", IntList{conv.y.pad_before, conv.y.pad_after, conv.x.pad_before, conv.x.pad_after}},
              {"groups", conv.groups}});
}

// With a bias, a residual and an activation.
Array RunLayer(const ConvGeometry& conv, const Array& x, const Array& filter, const LayerChoice& choice,
               int threads = 1) {
  TestProgram program;
  program.Feed("x", x).Feed("other", Random({conv.batch, conv.out_channels, conv.y.out, conv.x.out}, 3));
  program.State("filter", filter).State("bias", Random({conv.out_channels}, 2));
  AddConv(program, conv, "x", "a");
  program.Op("elementwise_add", {{"X", {"a"}}, {"Y", {"bias"}}}, {{"Out", {"b"}}}, {{"axis", int64_t{1}}});
  program.Op("elementwise_add", {{"X", {"b"}}, {"Y", {"other"}}}, {{"Out", {"c"}}});
  program.Op("leaky_relu", {{"X", {"c"}}}, {{"Out", {"d"}}}, {{"alpha", 1.0}});
  program.Op("hard_swish", {{"X", {conv.batch == 1 ? "c" : "d"}}}, {{"Out", {"y"}}});
  return program.Run(
      {"y"}, {.threads = threads, .tuned = std::make_shared<LayerChoices>(LayerChoices{{"filter", choice}})})[0];
}

// A scale of 127 makes each level its own number, so the result is the plain sum of whole numbers.
Array RunOnLevels(const ConvGeometry& conv, const Array& x, const Array& filter, bool fuses, int threads = 1) {
  TestProgram program;
  program.Feed("x", x).State("filter", filter).State("scale", {{1}, {127}});
  program.Op("quantize_linear", {{"X", {"x"}}, {"Scale", {"scale"}}}, {{"Y", {"levels"}}},
             {{"quant_axis", int64_t{-1}}});
  AddConv(program, conv, "levels", "y");
  const auto is_int8 = [](const Call& call) { return call.constants->precision() == Precision::kInt8; };
  EXPECT_TRUE(std::ranges::any_of(program.Compile({"y"})->calls, is_int8));
  const auto direct = std::make_shared<LayerChoices>(LayerChoices{{"filter", {.is_direct = true}}});
  return program.Run({"y"}, {.threads = threads, .passes = {.fuse_patterns = fuses}, .tuned = direct})[0];
}

TEST_P(Narrow, SumsOfLevelsAreExact) {
  for (int round = 0; round < 60; ++round) {
    const ConvGeometry conv = round % 2 == 0 ? DenseLayer() : DepthwiseLayer();
    const Array x = Levels(ImageFor(conv), -128);
    // Small pairs, any but -128, and any at all.
    Array filter = Levels(FilterFor(conv), round % 3 == 2 ? -128 : -127);
    if (round % 3 == 0) filter = Mapped(filter, [](double level) { return std::trunc(level / 2); });
    EXPECT_TRUE(Agrees(RunOnLevels(conv, x, filter, true, 1 + round % 3), RunOnLevels(conv, x, filter, false), 0))
        << x.shape.ToString() << " by " << filter.shape.ToString() << ", in round " << round;
  }
}

TEST_P(Narrow, TheLargestProductsDoNotSaturate) {
  const ConvGeometry conv{1, 512, 20, 1, {3, 3}, {3, 3}};
  for (const double input : {-128.0, 127.0}) {
    for (const double weight : {-128.0, -127.0, -63.0, 63.0, 127.0}) {
      const Array got = RunOnLevels(conv, Mapped(ImageFor(conv), [&](double) { return input; }),
                                    Mapped(FilterFor(conv), [&](double) { return weight; }), true);
      EXPECT_EQ(got.values, std::vector(got.values.size(), 512 * input * weight));
    }
  }
  // With no levels given, equal weights are the worst case for pairs.
  const Array ones = Mapped(ImageFor(conv), [](double) { return 1; });
  const Array filter = Mapped(FilterFor(conv), [](double) { return 0.25; });
  EXPECT_TRUE(Agrees(RunLayer(conv, ones, filter, {Precision::kInt8}), RunLayer(conv, ones, filter, {}), 0.01));
}

TEST_P(Narrow, Int8IsNearFloat32AndTheSameOnEveryCpu) {
  for (int round = 0; round < 30; ++round) {
    const ConvGeometry conv = DenseLayer();
    const Array x = Mapped(ImageFor(conv), [](double value) { return value + 0.5; });
    LayerChoice choice{Precision::kInt8};
    for (int64_t c = 0; c < conv.in_channels && round % 2 == 0; ++c) choice.shifts.push_back(c % 2);
    for (int64_t c = 0; c < conv.in_channels && round % 3 == 0 && conv.IsPointwise(); ++c)
      choice.centres.push_back(0.5);
    const Array got = RunLayer(conv, x, FilterFor(conv), choice, 1 + round % 3);
    const Array exact = RunLayer(conv, x, FilterFor(conv), {});
    // A product's rounding error has a deviation of about 0.005, and hard_swish's slope is up to 1.5. This is four of
    // those.
    const double bound = 0.03 * std::sqrt(conv.in_channels * conv.window());
    for (size_t i = 0; i < got.values.size(); ++i) ASSERT_NEAR(got.values[i], exact.values[i], bound) << round;
    EXPECT_TRUE(conv.in_channels == 1 || !Agrees(got, exact, 1e-5)) << round;
    Pretend({hwy::SupportedAndGeneratedTargets().back(), true});
    EXPECT_TRUE(Agrees(got, RunLayer(conv, x, FilterFor(conv), choice), 1e-6)) << round;
    Pretend(GetParam());
  }
}

TEST_P(Narrow, Bfloat16IsFloat32OnRoundedOperands) {
  const auto rounded = [](double value) {
    int exponent = 0;
    const double fraction = std::frexp(static_cast<float>(value), &exponent);
    return std::ldexp(std::nearbyint(fraction * 256) / 256, exponent);
  };
  for (int round = 0; round < 30; ++round) {
    ConvGeometry conv = DenseLayer();
    conv.in_channels += conv.in_channels % 2;
    const Array expected =
        RunLayer(conv, Mapped(ImageFor(conv), rounded), Mapped(FilterFor(conv), rounded), {.is_direct = true});
    EXPECT_TRUE(
        Agrees(RunLayer(conv, ImageFor(conv), FilterFor(conv), {Precision::kBfloat16}, 1 + round % 3), expected, 1e-5))
        << round;
  }
}

TEST_P(Narrow, ANanIsNotLostAndReachesNoOtherImage) {
  const WindowAxis window{6, 6, 3, 1, 1, 1, 1};
  for (const ConvGeometry& conv :
       {ConvGeometry{2, 20, 20, 1, {6, 6}, {6, 6}}, ConvGeometry{2, 20, 20, 1, window, window},
        ConvGeometry{2, 20, 20, 20, window, window}}) {
    for (const double nan : {std::nan(""), -std::nan("")}) {
      Array x = ImageFor(conv);
      x[{1, 17, 0, 5}] = nan;
      for (const Array& got : {RunOnLevels(conv, x, Levels(FilterFor(conv), -127), true),
                               RunLayer(conv, x, FilterFor(conv), {Precision::kInt8}),
                               RunLayer(conv, x, FilterFor(conv), {Precision::kBfloat16})}) {
        EXPECT_TRUE(std::isnan(got[{1, 17, 0, 5}]));
        EXPECT_EQ(std::count_if(got.values.begin(), got.values.begin() + got.shape.numel() / 2,
                                [](double y) { return !std::isfinite(y); }),
                  0);
      }
    }
  }
}

TEST_P(Narrow, RowsOfAnyMagnitudeKeepTheirDigits) {
  Network network;
  Array x = Random({6, 40});
  const std::array<double, 6> magnitudes = {0, 1e-25, 1e-3, 1, 1e10, 1e35};
  for (const Shape& index : x.Indices()) x[index] *= magnitudes[index[0]];
  network.Feed("x", x);
  const std::string y = network.Matmul("x", network.Parameter({30, 40}), /*transposes_y=*/true);
  Array got = network.Run({y}, {.threads = 1, .precision = Precision::kInt8})[0];
  Array exact = network.Run({y})[0];
  for (const Shape& index : got.Indices()) {
    for (Array* array : {&got, &exact}) (*array)[index] /= index[0] == 0 ? 1e-30 : magnitudes[index[0]];
  }
  EXPECT_TRUE(Agrees(got, exact, 0.02));
}

class NarrowNetwork : public testing::Test {
 protected:
  void SetUp() override { OverrideDotsForTest({.always_gains = true}); }
  void TearDown() override { OverrideDotsForTest({}); }
};

// Large enough for fusion groups, for bands of lines, and for weights that leave the cache.
TEST_F(NarrowNetwork, GivesTheSameBitsOnAnyThreadsAndTiles) {
  Network network;
  const std::string wide = network.Unary("relu", network.Conv(network.Input({1, 16, 150, 200}), {32, 16, 1, 1}));
  const std::string image = network.Conv(network.Conv(wide, {16, 32, 3, 3}), {8, 16, 3, 3}, 2);
  const std::string rows = network.Linear(network.Linear(network.Input({2, 157, 1024}), 1024, 1100), 1100, 20);
  ASSERT_FALSE(network.Lower({image}, {.precision = Precision::kInt8})->groups.empty());
  for (const Precision precision : {Precision::kInt8, Precision::kBfloat16}) {
    const std::vector<Array> alone =
        network.Run({image, rows}, {.threads = 1, .passes = {.fuse_chains = false}, .precision = precision});
    const std::vector<Array> exact = network.Run({image, rows});
    for (const int threads : {1, 3}) {
      const std::vector<Array> got = network.Run({image, rows}, {.threads = threads, .precision = precision});
      for (const int i : {0, 1}) {
        EXPECT_TRUE(Agrees(got[i], alone[i], 0));
        EXPECT_TRUE(Agrees(got[i], exact[i], 0.03));
      }
    }
  }
}

TEST_F(NarrowNetwork, LeavesWeightsThatChangeInFloat32) {
  Network network;
  const std::string weights = network.Parameter({64, 64});
  const std::string x = network.Input({4, 64});
  const std::vector<std::string> products = {network.Matmul(x, weights), network.Matmul(x, network.Input({64, 64}))};
  network.Op("scale", {{"X", {weights}}}, {{"Out", {weights}}});
  const std::vector<Array> got = network.Run(products, {.threads = 1, .precision = Precision::kInt8});
  for (const int i : {0, 1}) EXPECT_TRUE(Agrees(got[i], network.Run(products)[i], 0));
}

}  // namespace narrow_test
}  // namespace scull::core
