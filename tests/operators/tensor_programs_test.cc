// What the tensor and creation ops do in programs that a table of single ops cannot describe.
#include <gmock/gmock.h>

#include <random>

#include "tests/operators/op_test.h"
#include "tests/support/test_program.h"

namespace scull::core {
namespace {

using testing::ElementsAre;

Attributes Range(int64_t start, int64_t end, IntList dropped = {}) {
  return {{"axes", 0}, {"starts", start}, {"ends", end}, {"decrease_axis", std::move(dropped)}};
}

// The answers are Paddle 2.6's, after paddle.seed(7).
TEST(RandomOps, ShareTheGlobalStreamAsInPaddle) {
  TestProgram program;
  std::seed_seq seed{7};
  const std::mt19937_64 engine(seed);
  program.scope.Set(kRandomEngineName, {{DataType::kUint8, {sizeof(engine)}}, &engine});
  program.Feed("x", {{1, 8}, std::vector(8, 1.0)});
  program.Op("dropout", {{"X", {"x"}}}, {{"Out", {"dropped"}}});
  program.Op("truncated_gaussian_random", {}, {{"Out", {"normal"}}}, {{"shape", 2}});
  const std::vector<Array> first = program.Run({"dropped", "normal"});
  const std::vector<Array> second = program.Run({"dropped", "normal"});
  EXPECT_THAT(first[0].values, ElementsAre(0, 1, 1, 0, 1, 1, 0, 1));
  EXPECT_TRUE(Agrees(first[1], {{2}, {1.2634991, -0.110866}}, 1e-5));
  EXPECT_THAT(second[0].values, ElementsAre(1, 1, 1, 0, 0, 1, 1, 1));
  EXPECT_TRUE(Agrees(second[1], {{2}, {1.6482619, 1.5047903}}, 1e-5));
}

TEST(Dropout, InferenceKeepsTheLayoutAndHasNoState) {
  TestProgram program;
  program.Feed("x", {{1, 2, 1, 2}, {4, 8, 12, 16}});
  program.Op("pool2d", {{"X", {"x"}}}, {{"Out", {"image"}}}, {{"ksize", IntList{1, 1}}});
  program.Op("dropout", {{"X", {"image"}}}, {{"Out", {"y"}}, {"Mask", {"mask"}}},
             {{"is_test", 1}, {"dropout_prob", 0.25}});
  EXPECT_THAT(program.Run({"y"})[0].values, ElementsAre(3, 6, 9, 12));
  const std::shared_ptr<const PlanTemplate> compiled = program.Compile({"y"});
  EXPECT_THAT(NodeNames(*compiled), ElementsAre("transfer_layout", "pool2d", "dropout", "Fetch"));
  for (const Value& value : compiled->values) EXPECT_NE(value.kind, ValueKind::kState) << value.name;
}

TEST(Split, PartsTheChannelsOfAnImageInItsLayout) {
  TestProgram program;
  program.Feed("x", {{1, 3, 1, 2}, {1, 2, 3, 4, 5, 6}});
  program.Op("pool2d", {{"X", {"x"}}}, {{"Out", {"image"}}}, {{"ksize", IntList{1, 1}}});
  program.Op("split", {{"X", {"image"}}}, {{"Out", {"a", "b"}}}, {{"axis", -3}, {"sections", IntList{1, -1}}});
  const std::vector<Array> parts = program.Run({"a", "b"});
  EXPECT_THAT(parts[0].values, ElementsAre(1, 2));
  EXPECT_THAT(parts[1].values, ElementsAre(3, 4, 5, 6));
  EXPECT_THAT(NodeNames(*program.Compile({"a", "b"})),
              ElementsAre("transfer_layout", "pool2d", "split", "Fetch", "Fetch"));
}

TEST(Slice, TakesAnElementOrAPartOfAnArray) {
  TestProgram program;
  for (const int index : {0, 1, 2}) {
    const std::string name = std::to_string(index);
    program.Feed("x" + name, {{index + 1}, std::vector<double>(index + 1, index)});
    program.Op("fill_constant", {}, {{"Out", {name}}}, {{"shape", 1}, {"dtype", 3}, {"value", index}});
    program.Op("write_to_array", {{"X", {"x" + name}}, {"I", {name}}}, {{"Out", {"array"}}});
  }
  program.Op("slice", {{"Input", {"array"}}}, {{"Out", {"last"}}}, Range(-1, 0, {0}));
  program.Op("slice", {{"Input", {"array"}}}, {{"Out", {"tail"}}}, Range(1, INT32_MAX));
  program.Op("slice", {{"Input", {"tail"}}}, {{"Out", {"second"}}}, Range(0, 1, {0}));
  program.Op("shape", {{"Input", {"tail"}}}, {{"Out", {"length"}}}, {{"scull.dtype", 3}});
  const std::vector<Array> results = program.Run({"last", "second", "length"});
  EXPECT_THAT(results[0].values, ElementsAre(2, 2, 2));
  EXPECT_THAT(results[1].values, ElementsAre(1, 1));
  EXPECT_TRUE(Agrees(results[2], Ints({1}, {2}, DataType::kInt64), 0));
}

TEST(SetValue, UpdatesAParameterFromItself) {
  TestProgram program;
  program.State("w", {{3}, {1, 2, 3}});
  program.Op("set_value", {{"Input", {"w"}}, {"ValueTensor", {"w"}}}, {{"Out", {"w"}}},
             {{"axes", 0}, {"starts", 2}, {"ends", -1}, {"steps", -1}});
  EXPECT_THAT(program.Run({"w"})[0].values, ElementsAre(3, 2, 1));
}

TEST(Bools, AnyByteButZeroIsTrueInFeedsAndState) {
  TestProgram program;
  const Array flags = Ints({3}, {0, 0, 0}, DataType::kBool);
  program.Feed("fed", flags).State("stored", flags).Feed("x", {{3}, {1, 2, 3}}).Feed("y", {{3}, {4, 5, 6}});
  program.Op("where", {{"Condition", {"fed"}}, {"X", {"x"}}, {"Y", {"y"}}}, {{"Out", {"chosen"}}})
      .Op("cast", {{"X", {"stored"}}}, {{"Out", {"numbers"}}}, {{"out_dtype", int64_t{5}}});
  const std::array<uint8_t, 3> bytes = {255, 0, 2};
  std::vector<TensorView> feeds = program.Views();
  feeds[0].data = bytes.data();
  program.scope.Set("stored", feeds[0]);
  std::vector<Tensor> results;
  Executor(Builtins(), program.scope).Run(program.RequestFor({"chosen", "numbers"}, Builtins()), feeds, results);
  EXPECT_THAT(Array::From(results[0]).values, ElementsAre(1, 5, 3));
  EXPECT_THAT(Array::From(results[1]).values, ElementsAre(1, 0, 1));
}

}  // namespace
}  // namespace scull::core
