#include "tests/support/training.h"

namespace scull::core {
namespace {

const std::map<std::string, Shape> kParameters = {
    {"table", {20, 8}}, {"w1", {8, 520}}, {"w2", {520, 520}}, {"w3", {520, 4}}};

}  // namespace

SmallTraining::SmallTraining(const OpRegistry& registry, const ExecutorOptions& options, const Places& places)
    : executor_(registry, program_.scope, options, places) {
  Feed(1, 0);
  program_.program().blocks[0].vars["ids"].shape = {-1};
  for (const auto& [name, shape] : kParameters) program_.State(name, Random(shape, name.back(), -0.1, 0.1));
  program_.State("rate", {{1}, {2.0}});
  const auto backward = [](const std::string& parameter) {
    return Attributes{{"op_role", int64_t{1}}, {"op_role_var", std::vector{parameter, parameter + "@GRAD"}}};
  };
  const auto layer = [](const char* name, int number) { return name + std::to_string(number); };

  program_.Op("lookup_table_v2", {{"W", {"table"}}, {"Ids", {"ids"}}}, {{"Out", {"h0"}}});
  for (int i = 1; i <= 3; ++i)
    program_.Op("mul", {{"X", {layer("h", i - 1)}}, {"Y", {layer("w", i)}}}, {{"Out", {layer("h", i)}}});
  program_.Op("mean", {{"X", {"h3"}}}, {{"Out", {"loss"}}}, {{"op_role", kLossRole}});
  program_.Op(
      "fill_constant", {}, {{"Out", {"loss@GRAD"}}},
      {{"op_role", kLossGradientRole}, {"shape", std::vector<int64_t>{1}}, {"dtype", int64_t{5}}, {"value", 1.0}});
  program_.Op("mean_grad", {{"X", {"h3"}}, {"Out@GRAD", {"loss@GRAD"}}}, {{"X@GRAD", {"h3@GRAD"}}});
  for (int i = 3; i >= 1; --i) {
    program_.Op(
        "mul_grad", {{"X", {layer("h", i - 1)}}, {"Y", {layer("w", i)}}, {"Out@GRAD", {layer("h", i) + "@GRAD"}}},
        {{"X@GRAD", {layer("h", i - 1) + "@GRAD"}}, {"Y@GRAD", {layer("w", i) + "@GRAD"}}}, backward(layer("w", i)));
  }
  Attributes sparse = backward("table");
  sparse.Set("is_sparse", int64_t{1});
  program_.Op("lookup_table_v2_grad", {{"W", {"table"}}, {"Ids", {"ids"}}, {"Out@GRAD", {"h0@GRAD"}}},
              {{"W@GRAD", {"table@GRAD"}}}, sparse);
  for (const auto& [name, shape] : kParameters)
    program_.Op("sgd", {{"Param", {name}}, {"Grad", {name + "@GRAD"}}, {"LearningRate", {"rate"}}},
                {{"ParamOut", {name}}});
}

void SmallTraining::Feed(int64_t batch, double last_id) {
  Array ids{{batch}, std::vector<double>(batch), DataType::kInt64};
  for (int64_t row = 0; row < batch; ++row) ids.values[row] = static_cast<double>(row * 7 % 20);
  ids.values.back() = last_id;
  program_.Feed("ids", ids);
}

void SmallTraining::Step(int64_t batch, double last_id) {
  Feed(batch, last_id);
  Results results;
  executor_.Run(program_.RequestFor({"loss"}, Builtins()), program_.Views(), results);
}

testing::AssertionResult SmallTraining::AgreesWith(SmallTraining& other, double tolerance) {
  for (const auto& [name, shape] : kParameters) {
    auto result = Agrees(Array::From(program_.scope.Get(name)), Array::From(other.program_.scope.Get(name)), tolerance);
    if (!result) return result << " in " << name;
  }
  return testing::AssertionSuccess();
}

}  // namespace scull::core
