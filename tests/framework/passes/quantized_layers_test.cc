// Each form that PaddleSlim exports becomes one int8 instruction, which agrees with the ops run one by one.
#include <cmath>

#include "platform/dot_products.h"
#include "tests/support/network.h"

namespace scull::core {
namespace quantized_layers_test {

constexpr const char* kByLearntScale = "fake_quantize_dequantize_moving_average_abs_max";

// The parameter is whether the layer is a convolution.
class QuantizedLayer : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override { OverrideDotsForTest({.always_gains = true}); }
  void TearDown() override { OverrideDotsForTest({}); }

  static Shape WeightShape() { return GetParam() ? Shape{20, 12, 3, 3} : Shape{12, 20}; }
  static int64_t OutputAxis() { return GetParam() ? 0 : 1; }

  std::string State(const Array& value) {
    std::string name = "state" + std::to_string(states_++);
    network_.State(name, value);
    return name;
  }
  std::string Scales(int64_t count) { return State(Random({count}, states_, 0.5, 0.9)); }
  std::string StoredLevels(DataType dtype) {
    Array levels = Random(WeightShape(), 5, -127, 127);
    for (double& level : levels.values) level = std::round(level);
    levels.dtype = dtype;
    return State(levels);
  }

  std::string Linear(const char* type, const std::string& x, const std::string& scale, int64_t axis = -1) {
    return network_.Add(type, {{"X", {x}}, {"Scale", {scale}}}, {{"quant_axis", axis}}, "Y");
  }
  std::string LinearPair(const std::string& x, const std::string& scale, int64_t axis = -1) {
    return Linear("dequantize_linear", Linear("quantize_linear", x, scale, axis), scale, axis);
  }
  std::string Learnt(const char* type, const std::string& x, const std::string& scale, int64_t bits = 8) {
    return network_.Add(type, {{"X", {x}}, {"InScale", {scale}}}, {{"is_test", int64_t{1}}, {"bit_length", bits}});
  }

  std::string Layer(const std::string& x, const std::string& weights) {
    return GetParam() ? network_.Add("conv2d", {{"Input", {x}}, {"Filter", {weights}}}, {{"paddings", IntList{1, 1}}},
                                     "Output")
                      : network_.Matmul(x, weights);
  }

  // Adds a bias and an activation, and returns the number of calls that compute.
  int64_t Check(const std::string& sums) {
    const std::string y =
        network_.Unary("relu", network_.Binary("add", sums, network_.Parameter({20}), GetParam() ? 1 : -1));
    ExpectSameWithoutPasses(network_, {y});
    const std::shared_ptr<const PlanTemplate> common = network_.Compile({y});
    EXPECT_FALSE(common->writes_state);
    is_int8_ = std::ranges::any_of(common->calls,
                                   [](const Call& call) { return call.constants->precision() == Precision::kInt8; });
    return std::ranges::count_if(common->calls, [](const Call& call) { return call.def->role == Role::kCompute; });
  }

  Network network_;
  const std::string x_ = network_.Input(GetParam() ? Shape{2, 12, 7, 9} : Shape{2, 7, 12});
  int states_ = 0;
  bool is_int8_ = false;
};

INSTANTIATE_TEST_SUITE_P(ProductOrConvolution, QuantizedLayer, testing::Bool());

TEST_P(QuantizedLayer, AsTrainedWithQuantization) {
  network_.Op("fake_channel_wise_quantize_dequantize_abs_max", {{"X", {network_.Parameter(WeightShape())}}},
              {{"Out", {"rounded"}}, {"OutScale", {Scales(20)}}}, {{"quant_axis", OutputAxis()}});
  const std::string sums = Layer(Learnt(kByLearntScale, x_, Scales(1)), "rounded");
  EXPECT_EQ(Check(network_.Unary("moving_average_abs_max_scale", sums, {{"is_test", int64_t{1}}})), 1);
  EXPECT_TRUE(is_int8_);
}

TEST_P(QuantizedLayer, WithFourBitsAndOneScaleForAllWeights) {
  const std::string weights = network_.Unary("fake_quantize_dequantize_abs_max", network_.Parameter(WeightShape()),
                                             {{"bit_length", int64_t{4}}});
  EXPECT_EQ(Check(Layer(Learnt(kByLearntScale, x_, Scales(1), 4), weights)), 1);
}

TEST_P(QuantizedLayer, InOnnxFormatWithBytes) {
  EXPECT_EQ(Check(Layer(LinearPair(x_, Scales(1)),
                        Linear("dequantize_linear", StoredLevels(DataType::kInt8), Scales(20), OutputAxis()))),
            1);
}

TEST_P(QuantizedLayer, InOnnxFormatWithWeightsStillToRound) {
  EXPECT_EQ(
      Check(Layer(LinearPair(x_, Scales(1)), LinearPair(network_.Parameter(WeightShape()), Scales(20), OutputAxis()))),
      1);
}

TEST_P(QuantizedLayer, FrozenWithTheScalesAfterIt) {
  const std::string scale = Scales(1);
  const std::string sums = Layer(Learnt("fake_quantize_range_abs_max", x_, scale), StoredLevels(DataType::kFloat32));
  EXPECT_EQ(Check(network_.Add("fake_channel_wise_dequantize_max_abs", {{"X", {sums}}, {"Scales", {Scales(20), scale}}},
                               {{"quant_bits", IntList{8, 8}}, {"x_num_col_dims", int64_t{GetParam() ? 1 : 2}}})),
            1);
}

TEST_P(QuantizedLayer, StaysInFloatsIfItsWeightsAreNoLevels) {
  Check(Layer(Learnt(kByLearntScale, x_, Scales(1)), network_.Parameter(WeightShape())));
  EXPECT_FALSE(is_int8_);
}

TEST_P(QuantizedLayer, StaysInFloatsIfItsScalesDifferAlongTheSum) {
  Check(Layer(LinearPair(x_, Scales(1)),
              Linear("dequantize_linear", StoredLevels(DataType::kInt8), Scales(12), 1 - OutputAxis())));
  EXPECT_FALSE(is_int8_);
}

TEST_P(QuantizedLayer, StaysInFloatsWithMoreThanEightBits) {
  Check(Layer(Learnt(kByLearntScale, x_, Scales(1), 9), StoredLevels(DataType::kFloat32)));
  EXPECT_FALSE(is_int8_);
}

}  // namespace quantized_layers_test
}  // namespace scull::core
