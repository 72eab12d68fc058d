#include "tests/support/files.h"
#include "tests/support/network.h"

namespace scull::core {
namespace {

using testing::Contains;
using testing::ElementsAre;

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

TEST(FuseConvolution, FoldsAWholeBlockAndKeepsItsOrigins) {
  for (const int64_t groups : {int64_t{1}, int64_t{2}, kChannels}) {  // Winograd, dense and depthwise.
    const bool depthwise = groups == kChannels;
    TestProgram program;
    AddBlock(program, "conv2d", {kChannels, kChannels / groups, 3, 3}, groups, /*reshapes_bias=*/depthwise);
    const auto compiled = program.Compile({"out"});
    EXPECT_THAT(NodeNames(*compiled),
                ElementsAre("transfer_layout", "transfer_layout",
                            "conv2d+elementwise_add+batch_norm+elementwise_add+hard_swish", "Fetch"));
    EXPECT_EQ(compiled->provenance[2].origins.size(), depthwise ? 6 : 5);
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
  EXPECT_EQ(program.Compile({"y"})->calls.size(), 3);
  Executor executor(Builtins(), program.scope);
  ExpectSameWithoutPasses(program, executor, {"y"});
  ExpectSameWithoutPasses(program.State("a", {{1}, {4}}).State("d", {{1}, {7}}), executor, {"y"});
  for (const double scale : {-3.0, 0.0}) ExpectSameWithoutPasses(program.State("c", {{1}, {scale}}), executor, {"y"});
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

TEST(FuseConvolution, FollowsStateThatTheProgramWrites) {
  TestProgram program;
  AddBlock(program, "conv2d", {kChannels, kChannels, 3, 3}, 1, /*reshapes_bias=*/true);
  for (const char* name : {"mean", "b", "w"}) program.Op("relu", {{"X", {name}}}, {{"Out", {name}}});
  Executor executor(Builtins(), program.scope);
  const Array first = program.Run(executor, {"out"}, Builtins())[0];
  EXPECT_FALSE(Agrees(program.Run(executor, {"out"}, Builtins())[0], first, 1e-2));
  ExpectSameWithoutPasses(program, executor, {"out"});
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

}  // namespace
}  // namespace scull::core
