// NaNs, no-data values and subnormals, which the fast kernels must treat as the plain definitions do.
#include <gmock/gmock.h>
#include <hwy/targets.h>

#include <cmath>
#include <limits>

#include "platform/os/float_mode.h"
#include "tests/support/test_program.h"

namespace scull::core {
namespace {

using IntList = std::vector<int64_t>;
using testing::Each;

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();
const std::vector<double> kOutliers = {kNaN, kInfinity, -3.4e38F, 1e20F, -9999};

class ExtremeValues : public testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

INSTANTIATE_TEST_SUITE_P(OnEach, ExtremeValues, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()));

// Each element is judged by its own size, since an outlier's would excuse anything.
testing::AssertionResult AgreeOneByOne(const Array& got, const Array& expected, double tolerance) {
  for (size_t i = 0; i < expected.values.size(); ++i) {
    const double a = got.values.at(i);
    const double b = expected.values[i];
    const bool is_near = std::isfinite(b) && std::abs(a - b) <= tolerance * std::max(std::abs(b), 1.0);
    if (!is_near && a != b && !(std::isnan(a) && std::isnan(b)))
      return testing::AssertionFailure() << "element " << i << " is " << a << ", expected " << b;
  }
  return testing::AssertionSuccess();
}

Array As(DataType dtype, Array array) {
  array.dtype = dtype;
  return array;
}

// In float64 this is the sum by its definition.
Array ConvolveAddAndFloor(DataType dtype, const Array& x, const Array& filter, int threads) {
  const int64_t outputs = filter.shape[0];
  TestProgram program;
  program.Feed("x", As(dtype, x)).State("filter", As(dtype, filter)).State("bias", As(dtype, Random({outputs})));
  program.Feed("other", As(dtype, Random({x.shape[0], outputs, x.shape[2], x.shape[3]})));
  program.Op("conv2d", {{"Input", {"x"}}, {"Filter", {"filter"}}}, {{"Output", {"a"}}}, {{"paddings", IntList{1, 1}}});
  program.Op("elementwise_add", {{"X", {"a"}}, {"Y", {"bias"}}}, {{"Out", {"b"}}}, {{"axis", int64_t{1}}});
  program.Op("elementwise_add", {{"X", {"b"}}, {"Y", {"other"}}}, {{"Out", {"c"}}});
  program.Op("relu", {{"X", {"c"}}}, {{"Out", {"y"}}});
  return program.Run({"y"}, {.threads = threads})[0];
}

// No weight is near 0, where its own rounding would show, but for one that is exactly so.
Array FilterWithAZero(int64_t outputs, int64_t inputs) {
  Array filter = Random({outputs, inputs, 3, 3}, 0, -0.4, 0.4);
  for (double& weight : filter.values) weight = static_cast<float>(weight + std::copysign(0.1, weight));
  for (int64_t output = 0; output < outputs; output += 2) filter[{output, 3, 1, 1}] = 0;
  return filter;
}

TEST_P(ExtremeValues, AnOutlierReachesOnlyTheWindowsOverIt) {
  const Array filter = FilterWithAZero(20, 9);
  for (const double outlier : kOutliers) {
    Array x = Random({42, 9, 7, 6});  // An image for each place that it can have.
    for (int64_t image = 0; image < 42; ++image) x[{image, 3, image / 6, image % 6}] = outlier;
    const Array expected = ConvolveAddAndFloor(DataType::kFloat64, x, filter, 1);
    for (const int threads : {1, 3})
      EXPECT_TRUE(AgreeOneByOne(ConvolveAddAndFloor(DataType::kFloat32, x, filter, threads), expected, 1e-4))
          << outlier;
  }
}

TEST_P(ExtremeValues, AnOutlierStaysInItsWindowsInWideLayersAndLargeImages) {
  for (const Shape& shape : {Shape{1, 104, 9, 10}, Shape{1, 16, 90, 90}}) {
    const Array filter = FilterWithAZero(shape[1], shape[1]);
    Array x = Random(shape);
    x[{0, 3, 4, 5}] = -3.4e38F;
    x[{0, shape[1] - 1, shape[2] - 1, 0}] = kNaN;
    EXPECT_TRUE(AgreeOneByOne(ConvolveAddAndFloor(DataType::kFloat32, x, filter, 3),
                              ConvolveAddAndFloor(DataType::kFloat64, x, filter, 1), 1e-4));
  }
}

TEST_P(ExtremeValues, ANoDataPixelThatTheLossMasksLeavesTheFiltersGradientAlone) {
  Array x = Random({4, 8, 24, 24});
  Array gradient = Random({4, 16, 24, 24});
  x[{3, 2, 9, 10}] = -3.4e38F;
  for (const Shape& index : gradient.Indices()) {
    if (index[0] == 3 && std::abs(index[2] - 9) <= 1 && std::abs(index[3] - 10) <= 1) gradient[index] = 0;
  }
  const auto run = [&](DataType dtype, int threads) {
    TestProgram program;
    program.Feed("x", As(dtype, x)).Feed("dy", As(dtype, gradient)).State("w", As(dtype, Random({16, 8, 3, 3})));
    program.Op("conv2d_grad", {{"Input", {"x"}}, {"Filter", {"w"}}, {"Output@GRAD", {"dy"}}}, {{"Filter@GRAD", {"dw"}}},
               {{"paddings", IntList{1, 1}}});
    return program.Run({"dw"}, {.threads = threads})[0];
  };
  for (const int threads : {1, 3})
    EXPECT_TRUE(AgreeOneByOne(run(DataType::kFloat32, threads), run(DataType::kFloat64, 1), 1e-4));
}

TEST_P(ExtremeValues, MaxPoolingPassesOnANaNWhereverItLies) {
  for (const int64_t side : {2, 3}) {
    for (const int64_t channels : {1, 3, 21}) {
      for (const DataType dtype : {DataType::kFloat32, DataType::kFloat64}) {
        Array x = As(dtype, Random({side * side, channels, side, side}));
        for (int64_t i = 0; i < side * side; ++i) x[{i, 0, i / side, i % side}] = kNaN;
        const Attributes window = {{"ksize", IntList{side, side}}, {"strides", IntList{side, side}}};
        TestProgram program;
        program.Feed("x", x).Op("pool2d", {{"X", {"x"}}}, {{"Out", {"y"}}}, window);
        program.Op("max_pool2d_with_index", {{"X", {"x"}}}, {{"Out", {"z"}}, {"Mask", {"at"}}}, window);
        const std::vector<Array> got = program.Run({"y", "z", "at"});
        for (const Shape& index : got[0].Indices()) {
          EXPECT_EQ(std::isnan(got[0][index]), index[1] == 0);
          EXPECT_EQ(std::isnan(got[1][index]), index[1] == 0);
          EXPECT_TRUE(index[1] > 0 || got[2][index] == index[0]);
        }
      }
    }
  }
}

TEST_P(ExtremeValues, TheLogarithmOfATinyProbabilityIsFinite) {
  const Array x{{5}, {-87, -88, -88.5, -88.7F, -20}};
  for (const char* type : {"sigmoid", "exp"}) {
    TestProgram program;
    program.Feed("x", x).Op(type, {{"X", {"x"}}}, {{"Out", {"p"}}}).Op("log", {{"X", {"p"}}}, {{"Out", {"y"}}});
    EXPECT_TRUE(Agrees(program.Run({"y"})[0], x, 1e-6)) << type;
  }
}

Array Filled(const Shape& shape, double value) { return {shape, std::vector<double>(shape.numel(), value)}; }

TEST(Subnormals, AreFlushedInProductsAloneOnEveryThread) {
  TestProgram program;
  program.Feed("x", Filled({1, 16, 256, 256}, 0x1p-120));
  program.State("filter", Filled({16, 16, 1, 1}, 0x1p-14)).State("matrix", Filled({256, 64}, 0x1p-18));
  program.Op("conv2d", {{"Input", {"x"}}, {"Filter", {"filter"}}}, {{"Output", {"convolved"}}});
  program.Op("matmul_v2", {{"X", {"x"}}, {"Y", {"matrix"}}}, {{"Out", {"multiplied"}}});
  program.Op("scale", {{"X", {"x"}}}, {{"Out", {"scaled"}}}, {{"scale", 0x1p-10}});
  for (ExecutorOptions options : EveryWayToRun()) {
    for (const bool keeps : {false, true}) {
      options.keep_subnormals = keeps;
      const std::vector<Array> got = program.Run({"convolved", "multiplied", "scaled"}, options);
      for (int i = 0; i < 3; ++i)
        EXPECT_EQ(std::ranges::count(got[i].values, keeps || i == 2 ? 0x1p-130 : 0), got[i].shape.numel()) << i;
    }
  }
}

TEST(Subnormals, AreKeptThoughTheCallerFlushesAndItsModeComesBack) {
  TestProgram program;
  program.Feed("x", Filled({4}, 0x1p-120)).Op("scale", {{"X", {"x"}}}, {{"Out", {"y"}}}, {{"scale", 0x1p-10}});
  Scope scope;
  std::vector<Tensor> results;
  const std::vector<TensorView> feeds = program.Views();
  volatile float tiny = 0x1p-120F;
  {
    const SubnormalMode mode(/*flushes=*/true);
    const FlushScope flush;
    Executor(Builtins(), scope, {.threads = 1}).Run(program.RequestFor({"y"}, Builtins()), feeds, results);
    tiny = tiny * 0x1p-10F;
  }
  EXPECT_EQ(tiny, 0);
  EXPECT_THAT(Array::From(results[0]).values, Each(0x1p-130));
}

TEST(Subnormals, DoNotLingerInAVelocity) {
  TestProgram program;
  program.State("w", Filled({1024}, 1)).State("v", Filled({1024}, 0x1p-126)).State("rate", Filled({1}, 1));
  program.Feed("g", Filled({1024}, 0));
  program.Op("momentum", {{"Param", {"w"}}, {"Grad", {"g"}}, {"Velocity", {"v"}}, {"LearningRate", {"rate"}}},
             {{"ParamOut", {"w"}}, {"VelocityOut", {"v"}}}, {{"mu", 0.9}});
  const std::vector<Array> got = program.Run({"w", "v"});
  EXPECT_THAT(got[0].values, Each(1));
  EXPECT_THAT(got[1].values, Each(0));
}

}  // namespace
}  // namespace scull::core
