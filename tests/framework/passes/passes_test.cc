#include "tests/support/files.h"
#include "tests/support/network.h"

namespace scull::core {
namespace {

using testing::ElementsAre;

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
