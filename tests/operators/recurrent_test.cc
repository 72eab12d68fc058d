// Paddle's stored answers are for small cells. These tests hold large ones, on each instruction set and on threads,
// to the plain float64 code, and that code's gradients to finite differences.
#include <hwy/targets.h>

#include <numeric>

#include "tests/support/test_program.h"

namespace scull::core {
namespace {

// One op and its gradient, with each variable named after its slot.
struct Layer {
  std::string type;
  Attributes attrs;
  std::map<std::string, std::vector<Shape>> floats;
  std::vector<std::string> outputs;  // The first is the result, and the gradient reads the others too.
  Shape result;
};

constexpr int64_t kSize = 43;
constexpr int64_t kBatch = 51;
constexpr int64_t kSteps = 4;

std::vector<double> Lengths() {
  std::vector<double> lengths(kBatch);
  for (size_t i = 0; i < lengths.size(); ++i) lengths[i] = static_cast<double>(i * 3 % (kSteps + 1));
  return lengths;
}

std::vector<int64_t> Offsets() {
  std::vector<int64_t> offsets = {0};
  for (const double length : Lengths()) offsets.push_back(offsets.back() + static_cast<int64_t>(length));
  return offsets;
}

Layer Rnn(const char* mode, int64_t gates) {
  const int64_t width = gates * kSize;
  std::vector<Shape> weights;
  for (const int64_t depth : {int64_t{5}, int64_t{5}, 2 * kSize, 2 * kSize}) {
    weights.insert(weights.end(), {{width, depth}, {width, kSize}});
  }
  weights.resize(16, {width});
  return {"rnn",
          {{"mode", mode},
           {"hidden_size", kSize},
           {"num_layers", 2},
           {"is_bidirec", 1},
           {"dropout_prob", 0.25},
           {"seed", 1}},
          {{"Input", {{kSteps, kBatch, 5}}},
           {"PreState", std::vector<Shape>(gates == 4 ? 2 : 1, {4, kBatch, kSize})},
           {"WeightList", weights}},
          {"Out", "Reserve"},
          {kSteps, kBatch, 2 * kSize}};
}

Layer LayerNamed(const std::string& name) {
  if (name == "LSTM") return Rnn("LSTM", 4);
  if (name == "GRU") return Rnn("GRU", 3);
  if (name == "RNN_TANH") return Rnn("RNN_TANH", 1);
  const int64_t rows = Offsets().back();
  const Shape state = {kBatch, kSize};
  if (name == "lstm") {
    return {name,
            {{"is_reverse", 1}},
            {{"Input", {{rows, 4 * kSize}}},
             {"Weight", {{kSize, 4 * kSize}}},
             {"Bias", {{1, 7 * kSize}}},
             {"H0", {state}},
             {"C0", {state}}},
            {"Hidden", "Cell", "BatchGate", "BatchCellPreAct"},
            {rows, kSize}};
  }
  if (name == "gru") {
    return {
        name,
        {},
        {{"Input", {{rows, 3 * kSize}}}, {"Weight", {{kSize, 3 * kSize}}}, {"Bias", {{1, 3 * kSize}}}, {"H0", {state}}},
        {"Hidden", "BatchGate", "BatchResetHiddenPrev"},
        {rows, kSize}};
  }
  return {name,
          {{"contextLength", 3}, {"contextStart", -1}},
          {{"X", {{rows, kSize}}}, {"Filter", {{3 * kSize, kSize}}}},
          {"Out"},
          {rows, kSize}};
}

class Training {
 public:
  Training(const Layer& layer, DataType dtype) : dtype_(dtype), fetches_{layer.outputs[0]} {
    Arguments inputs;
    Arguments gradients;
    for (const auto& [slot, shapes] : layer.floats) {
      for (const Shape& shape : shapes) {
        const std::string name = slot + std::to_string(inputs[slot].size());
        Feed(name, Random(shape, static_cast<int>(fetches_.size()), -0.25, 0.25));
        inputs[slot].push_back(name);
        gradients[slot + "@GRAD"].push_back(fetches_.emplace_back(name + "@GRAD"));
      }
    }
    if (layer.type == "rnn") {
      program_.Feed("lengths", Ints({kBatch}, Lengths()));
      inputs["SequenceLength"] = {"lengths"};
    } else {
      std::vector<std::string>& rows = inputs[inputs.contains("X") ? "X" : "Input"];
      program_.Op("lod_reset", {{"X", rows}}, {{"Out", {"sequences"}}}, {{"target_lod", Offsets()}});
      rows = {"sequences"};
    }
    Arguments outputs;
    for (const std::string& slot : layer.outputs) outputs[slot] = {slot};
    program_.Op(layer.type, inputs, outputs, layer.attrs);
    if (outputs.size() > 1) inputs.merge(outputs);
    inputs[layer.outputs[0] + "@GRAD"] = {"seed"};
    Feed("seed", Random(layer.result, 99));
    program_.Op(layer.type + "_grad", inputs, gradients, layer.attrs);
  }

  // The result, and then the gradients.
  std::vector<Array> Run(int threads) { return program_.Run(fetches_, {.threads = threads}); }

  // Of the seed's product with the result, as the input with this place in Run's list moves along `direction`.
  double Slope(size_t index, const Array& direction) {
    constexpr double kStep = 1e-6;
    const std::string name = fetches_[index].substr(0, fetches_[index].find('@'));
    const auto loss = [&](double distance) {
      Array moved = fed_.at(name);
      for (size_t i = 0; i < moved.values.size(); ++i) moved.values[i] += distance * direction.values[i];
      return Dot(program_.Feed(name, moved).Run({fetches_[0]})[0], fed_.at("seed"));
    };
    const double rise = loss(kStep) - loss(-kStep);
    program_.Feed(name, fed_.at(name));
    return rise / (2 * kStep);
  }

  static double Dot(const Array& a, const Array& b) {
    return std::inner_product(a.values.begin(), a.values.end(), b.values.begin(), 0.0);
  }

 private:
  void Feed(const std::string& name, Array value) {
    value.dtype = dtype_;
    program_.Feed(name, fed_[name] = value);
  }

  DataType dtype_;
  TestProgram program_;
  std::map<std::string, Array> fed_;
  std::vector<std::string> fetches_;
};

using LargeLayer = testing::TestWithParam<const char*>;

TEST_P(LargeLayer, AgreesWithFloat64) {
  const Layer layer = LayerNamed(GetParam());
  std::vector<Array> expected = Training(layer, DataType::kFloat64).Run(1);
  for (Array& array : expected) array.dtype = DataType::kFloat32;
  for (int64_t targets = hwy::SupportedTargets() & SCULL_KERNEL_TARGETS; targets != 0; targets &= targets - 1) {
    hwy::SetSupportedTargetsForTest(targets);
    const std::vector<Array> got = Training(layer, DataType::kFloat32).Run(3);
    for (size_t i = 0; i < got.size(); ++i) {
      EXPECT_TRUE(Agrees(got[i], expected[i], 1e-5)) << "result " << i << " on " << hwy::TargetName(targets & -targets);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST_P(LargeLayer, HasTheGradientsOfItsResult) {
  Training training(LayerNamed(GetParam()), DataType::kFloat64);
  const std::vector<Array> results = training.Run(1);
  for (size_t i = 1; i < results.size(); ++i) {
    const Array direction = Random(results[i].shape, 7);
    const double slope = training.Slope(i, direction);
    EXPECT_NEAR(Training::Dot(results[i], direction), slope, 1e-6 * std::max(1.0, std::abs(slope))) << "gradient " << i;
  }
}

INSTANTIATE_TEST_SUITE_P(Recurrent, LargeLayer,
                         testing::Values("LSTM", "GRU", "RNN_TANH", "lstm", "gru", "sequence_conv"),
                         [](const auto& info) { return std::string(info.param); });

TEST(Rnn, KeepsNothingInInference) {
  TestProgram program;
  program.Feed("x", Random({2, 1, 1})).Feed("h", Random({1, 1, 1})).State("w", Random({1, 1})).State("b", Random({1}));
  program.Declare("dropout", {.persistable = true}).Declare("reserve", {.persistable = true});
  program.Op("rnn", {{"Input", {"x"}}, {"PreState", {"h"}}, {"WeightList", {"w", "w", "b", "b"}}},
             {{"Out", {"y"}}, {"DropoutState", {"dropout"}}, {"Reserve", {"reserve"}}},
             {{"hidden_size", 1}, {"is_test", 1}, {"dropout_prob", 0.5}});
  const auto compiled = program.Compile({"y"}, PassSet::Parse("none"));
  EXPECT_FALSE(compiled->writes_state);
  EXPECT_EQ(compiled->calls[0].weights, 0);
}

}  // namespace
}  // namespace scull::core
