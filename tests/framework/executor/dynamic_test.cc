// Graphs whose shapes depend on data.
#include "tests/support/files.h"
#include "tests/support/reports.h"
#include "tests/support/test_program.h"

namespace scull::core {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using IntList = std::vector<int64_t>;

// `head` is the first `count` rows of x.
void AddHead(TestProgram& program, const Array& x, double count) {
  program.Feed("x", x).Feed("count", Ints({1}, {count}));
  program.Op("slice", {{"Input", {"x"}}, {"EndsTensor", {"count"}}}, {{"Out", {"head"}}},
             {{"axes", IntList{0}}, {"starts", IntList{0}}});
}

TEST(Dynamic, FollowsTheDataFromRunToRunOnOnePlan) {
  for (const ExecutorOptions& options : EveryWayToRun()) {
    TestProgram program;
    AddHead(program, {{4}, {1, -2, 3, 4}}, 0);
    program.Op("relu", {{"X", {"head"}}}, {{"Out", {"a"}}})
        .Op("reshape2", {{"X", {"a"}}}, {{"Out", {"view"}}}, {{"shape", IntList{1, -1}}})
        .Op("shape", {{"Input", {"view"}}}, {{"Out", {"sizes"}}})
        .Op("fill_constant", {{"ShapeTensor", {"sizes"}}}, {{"Out", {"ten"}}}, {{"value", 10.0}})
        .Op("elementwise_add", {{"X", {"view"}}, {"Y", {"ten"}}}, {{"Out", {"y"}}});
    Executor executor(Builtins(), program.scope, options);
    program.Feed("count", Ints({1}, {1})).Run(executor, {"y"}, Builtins());
    const size_t plan_bytes = executor.cached_plan_bytes();
    for (const int64_t count : {3, 3, 1, 4, 2}) {
      Array want{{1, count}, {11, 10, 13, 14}};
      want.values.resize(count);
      program.Feed("count", Ints({1}, {static_cast<double>(count)}));
      EXPECT_TRUE(Agrees(program.Run(executor, {"y"}, Builtins())[0], want, 0));
    }
    EXPECT_EQ(executor.cached_plan_bytes(), plan_bytes);
  }
}

TEST(Dynamic, AConvolutionIsStillFusedAndGivesTheSameAnswer) {
  const auto add_network = [](TestProgram& program, const char* input) {
    program.State("w", Random({4, 3, 3, 3}, 1))
        .Op("conv2d", {{"Input", {input}}, {"Filter", {"w"}}}, {{"Output", {"c"}}})
        .Op("relu", {{"X", {"c"}}}, {{"Out", {"y"}}});
  };
  const Array x = Random({3, 3, 6, 5});
  TestProgram fixed;
  add_network(fixed.Feed("x", x), "x");
  TestProgram dynamic;
  AddHead(dynamic, x, 3);
  add_network(dynamic, "head");
  EXPECT_THAT(NodeNames(*dynamic.Compile({"y"})), Contains("conv2d+relu"));
  EXPECT_TRUE(Agrees(dynamic.Run({"y"})[0], fixed.Run({"y"})[0], 0));
}

TEST(Dynamic, StateGrowsToWhatIsWritten) {
  for (const ExecutorOptions& options : EveryWayToRun()) {
    TestProgram program;
    AddHead(program, Random({100}), 100);
    program.State("log", {{1}, {7}}).Op("concat", {{"X", {"log", "head"}}}, {{"Out", {"log"}}});
    Executor executor(Builtins(), program.scope, options);
    for (int step = 0; step < 3; ++step) program.Run(executor, {}, Builtins());
    const Array log = Array::From(program.scope.Get("log"));
    ASSERT_EQ(log.shape, Shape{301});
    EXPECT_EQ(log.values[0], 7);
    EXPECT_EQ(log.values[1], log.values[201]);
  }
}

TEST(Dynamic, AnErrorShowsThisRunsShapesAndLeavesTheExecutorUsable) {
  TestProgram program;
  AddHead(program, Random({5}), 3);
  program.Feed("other", Random({2})).Op("elementwise_add", {{"X", {"head"}}, {"Y", {"other"}}}, {{"Out", {"y"}}});
  Executor executor(Builtins(), program.scope);
  for (int again = 0; again < 2; ++again) {
    EXPECT_THAT(ErrorFrom([&] { program.Run(executor, {"y"}, Builtins()); }),
                AllOf(HasSubstr("op 1 (elementwise_add)"), HasSubstr("float32[3]")));
  }
  EXPECT_EQ(program.Feed("count", Ints({1}, {2})).Run(executor, {"y"}, Builtins())[0].shape, Shape{2});
}

TEST(Dynamic, RecordsItsPhases) {
  TestProgram program;
  AddHead(program, Random({5}), 3);
  const EventsReport report = Profile(profiler::TracerOption::kOpDetail, [&] { program.Run({"head"}); });
  for (const char* row : {"slice/infer_shape", "slice/prepare_data", "slice/compute"}) {
    EXPECT_EQ(RowNamed(report, row).calls, 1) << row;
  }
}

}  // namespace
}  // namespace scull::core
