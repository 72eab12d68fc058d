// Loops, branches and tensor arrays.
#include <thread>

#include "tests/support/files.h"
#include "tests/support/reports.h"
#include "tests/support/test_program.h"

namespace scull::core {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using IntList = std::vector<int64_t>;

constexpr auto kInt64Code = static_cast<int64_t>(DataType::kInt64);

// Runs the ops that `body` adds while `counter`, which starts at 0, is below `limit`.
void AddLoop(TestProgram& program, const std::string& counter, const std::string& limit, FunctionRef<void()> body) {
  const std::string condition = counter + "_goes_on";
  const auto compare = [&] { program.Op("less_than", {{"X", {counter}}, {"Y", {limit}}}, {{"Out", {condition}}}); };
  program.Declare(counter).Declare(condition);
  program.Op("fill_constant", {}, {{"Out", {counter}}}, {{"shape", IntList{1}}, {"dtype", kInt64Code}});
  compare();
  program.OpWithBlock("while", {{"Condition", {condition}}}, [&] {
    body();
    program.Op("increment", {{"X", {counter}}}, {{"Out", {counter}}});
    compare();
  });
}

void AddIf(TestProgram& program, const std::string& condition, FunctionRef<void()> body) {
  program.OpWithBlock("conditional_block", {{"Cond", {condition}}}, body, {{"is_scalar_condition", int64_t{1}}});
}

void AddDoubling(TestProgram& program, const std::string& from, const std::string& to) {
  program.Op("scale", {{"X", {from}}}, {{"Out", {to}}}, {{"scale", 2.0}});
}

Array Count(double count) { return Ints({1}, {count}, DataType::kInt64); }
Array Flag(bool value) { return Ints({1}, {value ? 1.0 : 0.0}, DataType::kBool); }

TEST(While, RunsAsOftenAsTheDataSaysEvenNever) {
  for (const ExecutorOptions& options : EveryWayToRun()) {
    TestProgram program;
    program.Feed("x", {{2}, {1, 3}}).Feed("n", Count(0));
    AddLoop(program, "i", "n", [&] { AddDoubling(program, "x", "x"); });
    Executor executor(Builtins(), program.scope, options);
    for (const int passes : {3, 0, 1, 10}) {
      EXPECT_THAT(program.Feed("n", Count(passes)).Run(executor, {"x"}, Builtins())[0].values,
                  ElementsAre(1 << passes, 3 << passes));
    }
  }
}

TEST(While, NestsAndLetsAValueGrow) {
  for (const ExecutorOptions& options : EveryWayToRun()) {
    TestProgram program;
    program.Feed("all", Count(9)).Feed("n", Count(4));
    AddLoop(program, "i", "n", [&] {
      AddLoop(program, "j", "i", [&] { program.Op("concat", {{"X", {"all", "j"}}}, {{"Out", {"all"}}}); });
    });
    EXPECT_THAT(program.Run({"all"}, options)[0].values, ElementsAre(9, 0, 0, 1, 0, 1, 2));
  }
}

TEST(While, UpdatesAVariableInPlaceWithoutTouchingTheFeed) {
  for (const ExecutorOptions& options : EveryWayToRun()) {
    TestProgram program;
    program.Feed("x", {{2}, {1, 3}}).Feed("y", {{2}, {0, 0}}).Feed("n", Count(4));
    AddLoop(program, "i", "n", [&] {
      AddDoubling(program, "x", "x");
      program.Op("elementwise_add", {{"X", {"y"}}, {"Y", {"x"}}}, {{"Out", {"y"}}});
    });
    Executor executor(Builtins(), program.scope, options);
    for (int run = 0; run < 2; ++run)
      EXPECT_THAT(program.Run(executor, {"y"}, Builtins())[0].values, ElementsAre(30, 90));
  }
}

TEST(While, GivesMoreResultsThanInTheLastRun) {
  TestProgram program;
  program.Feed("x", {{2}, {1, 3}}).Feed("a", {{2}, {0, 0}}).Feed("n", Count(3));
  AddLoop(program, "z", "n", [&] {
    AddDoubling(program, "x", "x");
    AddDoubling(program, "x", "a");
  });
  Executor executor(Builtins(), program.scope);
  EXPECT_THAT(program.Run(executor, {"x"}, Builtins())[0].values, ElementsAre(8, 24));
  EXPECT_THAT(program.Run(executor, {"a", "x"}, Builtins())[0].values, ElementsAre(16, 48));
}

TEST(While, ABlocksOwnVariableHidesAnOuterOne) {
  TestProgram program;
  program.Feed("x", {{1}, {5}}).Feed("y", {{1}, {1}}).Feed("n", Count(2));
  AddLoop(program, "i", "n", [&] {
    AddDoubling(program.Declare("x"), "y", "x");
    AddDoubling(program, "x", "y");
  });
  const std::vector<Array> results = program.Run({"x", "y"});
  EXPECT_THAT(results[0].values, ElementsAre(5));
  EXPECT_THAT(results[1].values, ElementsAre(16));
}

TEST(While, SeesWeightsChangeWithinARunAndBetweenRuns) {
  for (const bool writes_weight : {false, true}) {
    TestProgram program;
    program.Feed("x", {{1, 1}, {1}}).Feed("n", Count(2)).State("w", {{1, 1}, {3}});
    AddLoop(program, "i", "n", [&] {
      program.Op("mul", {{"X", {"x"}}, {"Y", {"w"}}}, {{"Out", {"x"}}});
      if (writes_weight) AddDoubling(program, "w", "w");
    });
    Executor executor(Builtins(), program.scope);
    EXPECT_THAT(program.Run(executor, {"x"}, Builtins())[0].values, ElementsAre(writes_weight ? 3 * 6 : 3 * 3));
    EXPECT_THAT(Array::From(program.scope.Get("w")).values, ElementsAre(writes_weight ? 12 : 3));
    program.State("w", {{1, 1}, {5}});
    EXPECT_THAT(program.Run(executor, {"x"}, Builtins())[0].values, ElementsAre(writes_weight ? 5 * 10 : 5 * 5));
  }
}

TEST(While, GathersIntoAnArrayOnManyThreadsAtOnce) {
  TestProgram program;
  program.Feed("x", {{1}, {1}}).Feed("n", Count(5)).Declare("list", {.is_array = true});
  AddLoop(program, "i", "n", [&] {
    program.Op("write_to_array", {{"X", {"x"}}, {"I", {"i"}}}, {{"Out", {"list"}}});
    AddDoubling(program, "x", "x");
  });
  program.Op("tensor_array_to_tensor", {{"X", {"list"}}}, {{"Out", {"y"}}});
  program.RequestFor({}, Builtins());
  Executor executor(Builtins(), program.scope, {.threads = 2});
  std::vector<std::jthread> callers(4);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (int run = 0; run < 20; ++run) {
        EXPECT_THAT(program.Run(executor, {"y"}, Builtins())[0].values, ElementsAre(1, 2, 4, 8, 16));
      }
    });
  }
}

TEST(While, ItsEventsNestUnderItAndItsBlockIsPlannedOnce) {
  TestProgram program;
  program.Feed("x", Random({2})).Feed("n", Count(7));
  AddLoop(program, "i", "n", [&] { AddDoubling(program, "x", "x"); });
  const EventsReport report = Profile(profiler::TracerOption::kDefault, [&] { program.Run({"x"}); });
  EXPECT_EQ(RowNamed(report, "while").calls, 1);
  EXPECT_EQ(RowNamed(report, "while/scale").calls, 7);
  EXPECT_EQ(RowNamed(report, "while/InitLocalVars").calls, 1);
}

TEST(While, ComputesWhatDoesNotChangeOnceInEachCall) {
  TestProgram program;
  program.Feed("sum", {{1}, {0}}).Feed("x", {{1}, {1}}).Feed("n", Count(3));
  AddLoop(program, "i", "n", [&] {
    AddLoop(program, "j", "n", [&] {
      program.Declare("same").Op("relu", {{"X", {"x"}}}, {{"Out", {"same"}}});
      program.Op("elementwise_add", {{"X", {"same"}}, {"Y", {"sum"}}}, {{"Out", {"sum"}}});
      program.Op("assign", {{"X", {"x"}}}, {{"Out", {"x"}}});
    });
    AddDoubling(program, "x", "x");
  });
  const EventsReport report = Profile(profiler::TracerOption::kDefault, [&] {
    EXPECT_THAT(program.Run({"sum"})[0].values, ElementsAre(3 * (1 + 2 + 4)));
  });
  EXPECT_EQ(RowNamed(report, "while/while/elementwise_add").calls, 9);
  EXPECT_EQ(RowNamed(report, "while/while/relu").calls, 3);
}

TEST(While, IsRefusedIfItCouldNeverEnd) {
  TestProgram program;
  program.Feed("x", Random({2})).Feed("go", Flag(true));
  program.OpWithBlock("while", {{"Condition", {"go"}}}, [&] { AddDoubling(program, "x", "x"); });
  EXPECT_THAT(ErrorFrom([&] { program.Run({"x"}); }), HasSubstr("never writes the condition"));
}

TEST(While, AnErrorNamesTheOpWithinAndTheLoop) {
  TestProgram program;
  program.Feed("x", Random({2})).Feed("y", Random({3})).Feed("n", Count(1));
  AddLoop(program, "i", "n", [&] { program.Op("elementwise_add", {{"X", {"x"}}, {"Y", {"y"}}}, {{"Out", {"x"}}}); });
  EXPECT_THAT(ErrorFrom([&] { program.Run({"x"}); }),
              AllOf(HasSubstr("block 1, op 0 (elementwise_add)"), HasSubstr("in test, block 0, op 2 (while)")));
}

TEST(ConditionalBlock, LeavesStateAndTemporariesAloneWhenSkipped) {
  for (const ExecutorOptions& options : EveryWayToRun()) {
    TestProgram program;
    program.Feed("x", {{1}, {1}}).Feed("if", Flag(false)).State("rate", {{1}, {3}});
    AddIf(program, "if", [&] {
      AddDoubling(program, "x", "x");
      AddDoubling(program, "rate", "rate");
    });
    Executor executor(Builtins(), program.scope, options);
    for (const bool runs : {false, true, false, true}) {
      EXPECT_THAT(program.Feed("if", Flag(runs)).Run(executor, {"x"}, Builtins())[0].values, ElementsAre(runs ? 2 : 1));
    }
    EXPECT_THAT(Array::From(program.scope.Get("rate")).values, ElementsAre(12));
  }
}

TEST(ConditionalBlock, ReadingWhatItDidNotWriteIsAnError) {
  TestProgram program;
  program.Feed("x", Random({1})).Feed("if", Flag(false));
  AddIf(program, "if", [&] { AddDoubling(program, "x", "maybe"); });
  AddDoubling(program, "maybe", "y");
  EXPECT_THAT(ErrorFrom([&] { program.Run({"y"}); }), AllOf(HasSubstr("did not run"), HasSubstr("\"maybe\"")));
}

TEST(ConditionalBlock, MustHaveABlockOfItsOwn) {
  for (const int64_t block : {-1, 0, 7}) {
    TestProgram program;
    program.Feed("if", Flag(true)).Op("conditional_block", {{"Cond", {"if"}}}, {}, {{"sub_block", block}});
    EXPECT_THAT(ErrorFrom([&] { program.Run({}); }), HasSubstr("missing or belongs to another op"));
  }
}

TEST(TensorArray, AnOlderListNeverSeesALaterWrite) {
  const auto one = std::make_shared<Tensor>();
  const auto two = std::make_shared<Tensor>();
  const TensorArray first = TensorArray().With(0, one);
  const TensorArray longer = first.With(1, one);
  const TensorArray sibling = first.With(1, two);
  const TensorArray changed = longer.With(0, two);
  EXPECT_EQ(first.size(), 1);
  EXPECT_EQ(longer.at(0), one);
  EXPECT_EQ(longer.at(1), one);
  EXPECT_EQ(sibling.at(1), two);
  EXPECT_EQ(changed.at(0), two);
  EXPECT_EQ(first.With(3, two).at(2), nullptr);
}

TEST(TensorArray, ReadingPastItsEndIsAnError) {
  TestProgram program;
  program.Feed("i", Count(0)).Declare("list", {.is_array = true});
  program.Op("read_from_array", {{"X", {"list"}}, {"I", {"i"}}}, {{"Out", {"y"}}});
  EXPECT_THAT(ErrorFrom([&] { program.Run({"y"}); }), HasSubstr("the array has 0 elements"));
}

TEST(Assert, FailsTheRunThoughNothingReadsIt) {
  TestProgram program;
  program.Feed("holds", Flag(true)).Op("assert", {{"Cond", {"holds"}}}, {});
  EXPECT_NO_THROW(program.Run({}));
  EXPECT_THAT(ErrorFrom([&] { program.Feed("holds", Flag(false)).Run({}); }), HasSubstr("assertion"));
}

}  // namespace
}  // namespace scull::core
