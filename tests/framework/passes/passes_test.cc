#include "tests/support/files.h"
#include "tests/support/test_program.h"

namespace scull::core {
namespace {

using testing::Contains;
using testing::ElementsAre;
using IntList = std::vector<int64_t>;

constexpr int64_t kChannels = 34;

// x -> convolution -> bias -> batch norm -> plus `other` -> hard_swish -> out.
void AddBlock(TestProgram& program, const std::string& conv, const Shape& filter, int64_t groups, bool reshapes_bias) {
  program.Feed("x", Random({2, kChannels, 5, 9})).Feed("other", Random({2, kChannels, 5, 9}, 1));
  program.State("w", Random(filter)).State("b", Random({kChannels}, 1)).State("scale", Random({kChannels}, 2));
  program.State("shift", Random({kChannels}, 3))
      .State("mean", Random({kChannels}, 4))
      .State("variance", Random({kChannels}, 5, 0.5, 2));
  program.Op(conv, {{"Input", {"x"}}, {"Filter", {"w"}}}, {{"Output", {"c"}}},
             {{"paddings", IntList{1, 1}}, {"groups", groups}});
  if (reshapes_bias) program.Op("reshape2", {{"X", {"b"}}}, {{"Out", {"b4"}}}, {{"shape", IntList{1, -1, 1, 1}}});
  program.Op("elementwise_add", {{"X", {"c"}}, {"Y", {reshapes_bias ? "b4" : "b"}}}, {{"Out", {"biased"}}},
             {{"axis", reshapes_bias ? -1 : 1}});
  program.Op(
      "batch_norm",
      {{"X", {"biased"}}, {"Scale", {"scale"}}, {"Bias", {"shift"}}, {"Mean", {"mean"}}, {"Variance", {"variance"}}},
      {{"Y", {"normed"}}, {"MeanOut", {"mean"}}}, {{"is_test", 1}});
  program.Op("elementwise_add", {{"X", {"other"}}, {"Y", {"normed"}}}, {{"Out", {"sum"}}});
  program.Op("hard_swish", {{"X", {"sum"}}}, {{"Out", {"out"}}});
}

void ExpectSameWithoutPasses(TestProgram& program, Executor& executor, const std::vector<std::string>& fetches) {
  const std::vector<Array> fused = program.Run(executor, fetches, Builtins());
  const std::vector<Array> plain = program.Run(fetches, {.threads = 1, .passes = PassSet::Parse("none")});
  for (size_t i = 0; i < fetches.size(); ++i) EXPECT_TRUE(Agrees(fused[i], plain[i], 1e-5)) << fetches[i];
}

TEST(FuseConvolution, FoldsAWholeBlockAndKeepsItsOrigins) {
  for (const int64_t groups : {int64_t{1}, int64_t{2}, kChannels}) {  // Winograd, dense and depthwise.
    const bool depthwise = groups == kChannels;
    TestProgram program;
    AddBlock(program, "conv2d", {kChannels, kChannels / groups, 3, 3}, groups, /*reshapes_bias=*/depthwise);
    const auto compiled = program.Compile({"out"});
    EXPECT_THAT(NodeNames(*compiled),
                ElementsAre("transfer_layout", "transfer_layout",
                            "conv2d+elementwise_add+batch_norm+elementwise_add+hard_swish", "Fetch"));
    EXPECT_EQ(compiled->graph.nodes[2].origins.size(), depthwise ? 6 : 5);
    Executor executor(Builtins(), program.scope);
    ExpectSameWithoutPasses(program, executor, {"out"});
    program.State("mean", Random({kChannels}, 9));
    ExpectSameWithoutPasses(program, executor, {"out"});
  }
}

TEST(FuseConvolution, FoldsIntoATransposedConvolution) {
  TestProgram program;
  AddBlock(program, "conv2d_transpose", {kChannels, kChannels / 2, 3, 3}, 2, false);
  program.Op("relu", {{"X", {"normed"}}}, {{"Out", {"positive"}}});
  EXPECT_THAT(NodeNames(*program.Compile({"positive"})), Contains("conv2d_transpose+elementwise_add+batch_norm+relu"));
  Executor executor(Builtins(), program.scope);
  ExpectSameWithoutPasses(program, executor, {"positive"});
}

TEST(FuseConvolution, FoldsNumbersOnBothSidesOfTheActivation) {
  TestProgram program;
  program.Feed("x", Random({1, 3, 4, 5})).State("w", Random({kChannels, 3, 1, 1}));
  program.State("a", {{1}, {-2}}).State("b", {{1}, {0.5}}).State("c", {{1}, {3}}).State("d", {{1}, {-1}});
  program.Op("conv2d", {{"Input", {"x"}}, {"Filter", {"w"}}}, {{"Output", {"y"}}})
      .Op("elementwise_mul", {{"X", {"a"}}, {"Y", {"y"}}}, {{"Out", {"y"}}})
      .Op("elementwise_add", {{"X", {"y"}}, {"Y", {"b"}}}, {{"Out", {"y"}}})
      .Op("hard_swish", {{"X", {"y"}}}, {{"Out", {"y"}}})
      .Op("elementwise_mul", {{"X", {"y"}}, {"Y", {"c"}}}, {{"Out", {"y"}}})
      .Op("elementwise_add", {{"X", {"y"}}, {"Y", {"d"}}}, {{"Out", {"y"}}});
  EXPECT_EQ(program.Compile({"y"})->graph.nodes.size(), 3);
  Executor executor(Builtins(), program.scope);
  ExpectSameWithoutPasses(program, executor, {"y"});
  ExpectSameWithoutPasses(program.State("a", {{1}, {4}}).State("d", {{1}, {7}}), executor, {"y"});
}

TEST(FuseConvolution, StopsAtAFetchedValue) {
  TestProgram program;
  AddBlock(program, "conv2d", {kChannels, kChannels, 3, 3}, 1, false);
  EXPECT_THAT(NodeNames(*program.Compile({"out", "biased"})), Contains("conv2d+elementwise_add"));
  Executor executor(Builtins(), program.scope);
  ExpectSameWithoutPasses(program, executor, {"out", "biased", "c"});
}

TEST(FuseConvolution, GivesWayWhenTheResidualStartsToBroadcast) {
  TestProgram program;
  AddBlock(program, "conv2d", {kChannels, kChannels, 3, 3}, 1, false);
  Executor executor(Builtins(), program.scope);
  for (const int64_t width : {9, 1, 9})
    ExpectSameWithoutPasses(program.Feed("other", Random({2, kChannels, 5, width})), executor, {"out"});
}

TEST(FuseConvolution, NeverFoldsStateThatTheProgramWrites) {
  TestProgram program;
  AddBlock(program, "conv2d", {kChannels, kChannels, 3, 3}, 1, false);
  program.Op("relu", {{"X", {"mean"}}}, {{"Out", {"mean"}}});
  EXPECT_THAT(NodeNames(*program.Compile({"out"})), Contains("batch_norm"));
}

TEST(FuseConvolution, ReadsAResidualBeforeItIsOverwritten) {
  TestProgram program;
  program.Feed("x", {{1, 1, 1, 1}, {2}}).State("w", {{1, 1, 1, 1}, {3}}).State("kept", {{1, 1, 1, 1}, {10}});
  program.Op("relu", {{"X", {"kept"}}}, {{"Out", {"kept"}}});
  program.Op("conv2d", {{"Input", {"x"}}, {"Filter", {"w"}}}, {{"Output", {"c"}}});
  program.Op("elementwise_add", {{"X", {"c"}}, {"Y", {"kept"}}}, {{"Out", {"sum"}}});
  program.Op("relu", {{"X", {"x"}}}, {{"Out", {"kept"}}}).Op("relu", {{"X", {"sum"}}}, {{"Out", {"out"}}});
  EXPECT_THAT(program.Run({"out"})[0].values, ElementsAre(16));
}

TEST(RemoveDeadCode, KeepsWhatFetchesAndStateNeed) {
  TestProgram program;
  program.Feed("x", Random({2})).State("w", Random({2}));
  program.Op("sigmoid", {{"X", {"unfed"}}}, {{"Out", {"dead"}}}).Op("relu", {{"X", {"x"}}}, {{"Out", {"w"}}});
  program.Op("relu6", {{"X", {"x"}}}, {{"Out", {"y"}}});
  EXPECT_THAT(NodeNames(*program.Compile({"y"})), ElementsAre("relu", "relu6", "Fetch"));
  EXPECT_THAT(ErrorFrom([&] { program.Compile({"y"}, PassSet::Parse("none")); }), testing::HasSubstr("\"unfed\""));
}

TEST(AssignLayouts, ASumsGradientStaysChannelsLastWhateverItsOperand) {
  const std::vector<std::pair<Shape, int64_t>> operands = {
      {{3}, 1}, {{3, 4}, 1}, {{3, 4, 5}, 1}, {{4, 5}, 2}, {{2, 3}, 0}, {{2, 3, 4, 5}, 0}, {{1, 3, 1, 5}, 0}};
  for (const auto& [shape, axis] : operands) {
    TestProgram program;
    program.Feed("x", Random({2, 3, 4, 5})).Feed("y", Random(shape));
    const auto gradients = [&, axis = axis](const std::string& of) {
      program.Op("elementwise_sub_grad", {{"X", {"x"}}, {"Y", {"y"}}, {"Out@GRAD", {of}}},
                 {{"X@GRAD", {of + "_dx"}}, {"Y@GRAD", {of + "_dy"}}}, {{"axis", axis}});
    };
    program.Op("pool2d", {{"X", {"x"}}}, {{"Out", {"image"}}}, {{"ksize", IntList{1, 1}}});
    gradients("x");
    gradients("image");
    EXPECT_EQ(std::ranges::count(NodeNames(*program.Compile({"image_dx", "image_dy"})), "transfer_layout"), 1);
    const std::vector<Array> results = program.Run({"image_dx", "x_dx", "image_dy", "x_dy"});
    EXPECT_TRUE(Agrees(results[0], results[1], 0));
    EXPECT_TRUE(Agrees(results[2], results[3], 1e-6)) << shape.ToString();
  }
}

TEST(AssignLayouts, ConvertsOnceAndLeavesTheScopePlain) {
  TestProgram program;
  const Array x = Random({2, 3, 4, 5});
  program.Feed("x", x).State("kept", Random({1}));
  for (const char* out : {"y", "kept"})
    program.Op("pool2d", {{"X", {"x"}}}, {{"Out", {out}}}, {{"ksize", IntList{1, 1}}});
  EXPECT_THAT(NodeNames(*program.Compile({"y"})),
              ElementsAre("transfer_layout", "pool2d", "pool2d", "transfer_layout", "Fetch"));
  EXPECT_TRUE(Agrees(program.Run({"y"})[0], x, 0));
  EXPECT_TRUE(Agrees(Array::From(program.scope.Get("kept")), x, 0));
}

}  // namespace
}  // namespace scull::core
