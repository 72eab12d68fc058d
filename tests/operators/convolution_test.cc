// Layers of random shapes on each engine, with a whole epilogue, against the sum by its definition in float64.
#include "operators/cpu/conv/convolution.h"

#include <hwy/targets.h>

#include <cmath>
#include <random>

#include "tests/support/test_program.h"

namespace scull::core {
namespace convolution_test {

class Convolution : public testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }

  int64_t OneOf(const std::vector<int64_t>& choices) { return choices[engine_() % choices.size()]; }
  int64_t Between(int64_t least, int64_t most) { return least + static_cast<int64_t>(engine_() % (most - least + 1)); }

  WindowAxis Axis(int64_t kernel, int64_t stride, int64_t dilation, int64_t out) {
    WindowAxis axis{.out = out, .kernel = kernel, .stride = stride, .dilation = dilation};
    axis.pad_before = Between(0, axis.extent() / 2);
    axis.pad_after = Between(0, (axis.extent() - 1) / 2);
    axis.in = (out - 1) * stride + axis.extent() - axis.pad_before - axis.pad_after;
    return axis;
  }

 private:
  std::mt19937 engine_{static_cast<unsigned>(GetParam() % 1009)};
};

INSTANTIATE_TEST_SUITE_P(OnEach, Convolution, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()));

WindowAxis Same(int64_t size, int64_t kernel, int64_t dilation = 1) {
  return {size, size, kernel, 1, dilation, kernel / 2 * dilation, kernel / 2 * dilation};
}

Array ImageFor(const ConvGeometry& conv) { return Random({conv.batch, conv.in_channels, conv.y.in, conv.x.in}); }

Array FilterFor(const ConvGeometry& conv, unsigned seed = 1) {
  return Random({conv.out_channels, conv.group_inputs(), conv.y.kernel, conv.x.kernel}, seed);
}

Array As(DataType dtype, Array array) {
  array.dtype = dtype;
  return array;
}

void FeedLayer(TestProgram& program, const ConvGeometry& conv, const Array& x, DataType dtype) {
  program.Feed("x", As(dtype, x));
  program.Feed("other", As(dtype, Random({conv.batch, conv.out_channels, conv.y.out, conv.x.out}, 3)));
}

void AddLayer(TestProgram& program, const ConvGeometry& conv, DataType dtype) {
  program.State("bias", As(dtype, Random({conv.out_channels}, 2)));
  program.Op("conv2d", {{"Input", {"x"}}, {"Filter", {"filter"}}}, {{"Output", {"a"}}},
             {{"strides", IntList{conv.y.stride, conv.x.stride}},
              {"dilations", IntList{conv.y.dilation, conv.x.dilation}},
              {"paddings", IntList{conv.y.pad_before, conv.y.pad_after, conv.x.pad_before, conv.x.pad_after}},
              {"groups", conv.groups}});
  program.Op("elementwise_add", {{"X", {"a"}}, {"Y", {"bias"}}}, {{"Out", {"b"}}}, {{"axis", int64_t{1}}});
  program.Op("elementwise_add", {{"X", {"b"}}, {"Y", {"other"}}}, {{"Out", {"c"}}});
  program.Op("relu", {{"X", {"c"}}}, {{"Out", {"y"}}});
}

Array RunLayer(const ConvGeometry& conv, const Array& x, const Array& filter, DataType dtype, int threads = 1,
               bool feeds_filter = false) {
  TestProgram program;
  FeedLayer(program, conv, x, dtype);
  feeds_filter ? program.Feed("filter", As(dtype, filter)) : program.State("filter", As(dtype, filter));
  AddLayer(program, conv, dtype);
  return program.Run({"y"}, {.threads = threads})[0];
}

Array Expected(const ConvGeometry& conv, const Array& x, const Array& filter) {
  return As(DataType::kFloat32, RunLayer(conv, x, filter, DataType::kFloat64));
}

void ExpectAgrees(const ConvGeometry& conv, int round) {
  const Array x = ImageFor(conv);
  const Array filter = FilterFor(conv);
  EXPECT_TRUE(Agrees(RunLayer(conv, x, filter, DataType::kFloat32, 1 + round % 3, /*feeds_filter=*/round % 4 == 0),
                     Expected(conv, x, filter), 1e-5))
      << x.shape.ToString() << " by " << filter.shape.ToString() << ", in round " << round;
}

TEST_P(Convolution, ByWinogradWithAnyWindowAndDilation) {
  for (int round = 0; round < 24;) {
    const auto axis = [&] {
      return Axis(OneOf({1, 2, 3, 3, 4, 5, 5, 7, 9, 11}), 1, OneOf({1, 1, 2, 3}), Between(1, 17));
    };
    const ConvGeometry conv{Between(1, 2), Between(8, 20), Between(8, 50), 1, axis(), axis()};
    if (conv.GainsFromExpanding()) ExpectAgrees(conv, round++);
  }
}

TEST_P(Convolution, ByWinogradInManyBlocks) {
  const ConvGeometry conv{3, 16, 32, 1, Same(58, 7), Same(61, 1)};
  const ConvGeometry heavy{1, 17, 32, 1, Same(100, 3, 2), Same(100, 9)};
  for (const ConvGeometry& layer : {conv, heavy}) ExpectAgrees(layer, 1);
  EXPECT_TRUE(heavy.GainsFromExpanding());
}

// Deep sums are taken a slice at a time: several short taps, or a part of a long one.
TEST_P(Convolution, InSlicesOfItsDepth) {
  for (int round = 0; round < 16; ++round) {
    const auto axis = [&](int64_t kernel) { return Axis(kernel, kernel == 1 ? 1 : 2, 1, OneOf({1, 2, 4, 7})); };
    const int64_t kernel = OneOf({1, 1, 3});
    const int64_t inputs = kernel == 1 ? OneOf({580, 777, 1200}) : OneOf({67, 100, 260});
    ExpectAgrees({1, inputs, OneOf({40, 64, 135, 200}), 1, axis(kernel), axis(kernel)}, round);
  }
  ExpectAgrees({1, 600, 130, 1, Same(25, 1), Same(26, 1)}, 1);
}

TEST_P(Convolution, WithNarrowGroups) {
  for (int round = 0; round < 24; ++round) {
    const auto axis = [&] { return Axis(OneOf({1, 3, 3, 5}), Between(1, 2), Between(1, 2), Between(1, 9)); };
    const int64_t group = OneOf({4, 8, 16});
    const int64_t channels = OneOf({32, 48, 208});
    ExpectAgrees({Between(1, 2), channels, channels, channels / group, axis(), axis()}, round);
  }
}

TEST_P(Convolution, DepthwiseWithWideWindows) {
  for (int round = 0; round < 24; ++round) {
    const auto axis = [&] { return Axis(OneOf({4, 7, 7, 9, 15}), OneOf({1, 1, 2}), OneOf({1, 1, 2}), Between(1, 20)); };
    const int64_t channels = Between(2, 40);
    ExpectAgrees({1, channels, channels, channels, axis(), axis()}, round);
  }
}

TEST_P(Convolution, AnOutlierReachesOnlyTheWideWindowsOverIt) {
  for (const ConvGeometry& conv : {ConvGeometry{1, 16, 32, 1, Same(24, 7), Same(24, 7)},
                                   ConvGeometry{1, 32, 48, 1, Same(24, 3, 2), Same(24, 5, 2)}}) {
    ASSERT_TRUE(conv.GainsFromExpanding());
    Array filter = FilterFor(conv);
    for (double& weight : filter.values) weight /= 8;
    for (const double outlier : {std::nan(""), HUGE_VAL, double{-3.4e38F}, 1e20, -99999.0}) {
      Array x = ImageFor(conv);
      x[{0, 3, 11, 12}] = x[{0, 15, 23, 0}] = static_cast<float>(outlier);
      const Array got = RunLayer(conv, x, filter, DataType::kFloat32, 2);
      const Array expected = Expected(conv, x, filter);
      int wrong = 0;
      for (size_t i = 0; i < got.values.size(); ++i) {
        const double a = got.values[i];
        const double b = expected.values[i];
        // Each is judged by its own size, since an outlier's would excuse anything.
        const bool is_near = std::isfinite(b) && std::abs(a - b) <= 1e-4 * std::max(std::abs(b), 1.0);
        wrong += is_near || a == b || (std::isnan(a) && std::isnan(b)) ? 0 : 1;
      }
      EXPECT_EQ(wrong, 0) << outlier;
    }
  }
}

TEST(ExpandedWeights, FollowTheImagesSizeAndNewWeights) {
  const ConvGeometry large{1, 16, 32, 1, Same(16, 5), Same(16, 5)};
  const ConvGeometry small{1, 16, 32, 1, Same(1, 5), Same(2, 5)};
  ASSERT_TRUE(large.GainsFromExpanding() && !small.GainsFromExpanding());
  TestProgram program;
  FeedLayer(program, small, ImageFor(small), DataType::kFloat32);
  program.State("filter", FilterFor(large));
  AddLayer(program, large, DataType::kFloat32);
  Executor executor(Builtins(), program.scope, {.threads = 2});
  for (const unsigned seed : {1, 2}) {
    program.State("filter", FilterFor(large, seed));
    for (const ConvGeometry& conv : {small, large, small, large}) {
      FeedLayer(program, conv, ImageFor(conv), DataType::kFloat32);
      // No result may depend on which shapes came first.
      EXPECT_TRUE(Agrees(program.Run(executor, {"y"}, Builtins())[0],
                         RunLayer(conv, ImageFor(conv), FilterFor(large, seed), DataType::kFloat32, 2), 0));
    }
  }
}

}  // namespace convolution_test
}  // namespace scull::core
