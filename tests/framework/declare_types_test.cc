#include "framework/compiler/graph/infer_types.h"

#include "tests/support/files.h"
#include "tests/support/test_program.h"

namespace scull::core {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using IntList = std::vector<int64_t>;

VarDesc Floats(const Shape& shape, int lod_level = 0) {
  return {.dtype = DataType::kFloat32, .shape = shape, .lod_level = lod_level};
}

VarDesc OutOf(TestProgram& program) { return DeclareOutputs(program.program(), Builtins()).at("out"); }

TEST(DeclareOutputs, SizesThatFollowFromUnknownOnesAreUnknown) {
  TestProgram program;
  program.Declare("x", Floats({-1, 3, -1, 9})).Declare("w", Floats({5, 3, 3, 3}));
  program.Op("conv2d", {{"Input", {"x"}}, {"Filter", {"w"}}}, {{"Output", {"out"}}}, {{"strides", IntList{2, 2}}});
  EXPECT_EQ(OutOf(program).shape, (Shape{-1, 5, -1, 4}));
}

TEST(DeclareOutputs, TheNumberOfSequencesIsUnknownToo) {
  TestProgram program;
  program.Declare("x", Floats({-1, 4}, 2)).Op("sequence_pool", {{"X", {"x"}}}, {{"Out", {"out"}}});
  EXPECT_EQ(OutOf(program).shape, (Shape{-1, 4}));
  EXPECT_EQ(OutOf(program).lod_level, 1);
}

TEST(DeclareOutputs, AnOpMaySuitOneSizeOnly) {
  TestProgram program;
  program.Declare("x", Floats({-1, 4})).Op("reshape2", {{"X", {"x"}}}, {{"Out", {"out"}}}, {{"shape", IntList{14, 2}}});
  EXPECT_EQ(OutOf(program).shape, (Shape{14, 2}));
}

TEST(DeclareOutputs, SizesAreReadFromShapesAndFromFedTensors) {
  for (const bool is_fed : {false, true}) {
    TestProgram program;
    program.Declare("x", Floats({-1, 4})).Declare("sizes", {.dtype = DataType::kInt32, .shape = {2}});
    if (!is_fed) program.Op("shape", {{"Input", {"x"}}}, {{"Out", {"sizes"}}});
    program.Op("fill_constant", {{"ShapeTensor", {"sizes"}}}, {{"Out", {"out"}}});
    EXPECT_EQ(OutOf(program).shape, (Shape{-1, is_fed ? -1 : 4}));
  }
}

TEST(DeclareOutputs, AMisfitShowsTheDeclaredShapes) {
  TestProgram program;
  program.Declare("x", Floats({-1, 4})).Declare("y", Floats({3, 2}));
  program.Op("mul", {{"X", {"x"}}, {"Y", {"y"}}}, {{"Out", {"out"}}});
  EXPECT_THAT(ErrorFrom([&] { OutOf(program); }), AllOf(testing::StartsWith("mul: "), HasSubstr("float32[-1, 4]")));
}

}  // namespace
}  // namespace scull::core
