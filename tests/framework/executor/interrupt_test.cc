#include "platform/threads/interrupt.h"

#include "tests/support/test_program.h"

namespace scull::core {
namespace {

struct Stop {};

// Whether the step was ended, by a poll that throws when it is called for the `last` time.
bool IsEndedAt(int last, TestProgram& program, Executor& executor, const std::vector<std::string>& fetches) {
  int polls = 0;
  const auto poll = [&] {
    if (++polls == last) throw Stop();
  };
  const InterruptCheck check(poll);
  try {
    program.Run(executor, fetches, Builtins());
    return false;
  } catch (const Stop&) {
    return true;
  }
}

TEST(InterruptCheck, EndsAnEndlessLoop) {
  for (ExecutorOptions options : EveryWayToRun()) {
    options.threads = 1;
    TestProgram program;
    program.Feed("x", Random({3})).Declare("y").Feed("forever", Ints({1}, {1}, DataType::kBool));
    program.Op("assign", {{"X", {"x"}}}, {{"Out", {"y"}}}).Declare("goes_on");
    program.Op("assign", {{"X", {"forever"}}}, {{"Out", {"goes_on"}}});
    program.OpWithBlock("while", {{"Condition", {"goes_on"}}}, [&] {
      program.Op("tanh", {{"X", {"y"}}}, {{"Out", {"y"}}});
      program.Op("assign", {{"X", {"forever"}}}, {{"Out", {"goes_on"}}});
    });
    Executor executor(Builtins(), program.scope, options);
    EXPECT_TRUE(IsEndedAt(100, program, executor, {"y"}));
    program.Feed("forever", Ints({1}, {0}, DataType::kBool));
    EXPECT_TRUE(Agrees(program.Run(executor, {"y"}, Builtins())[0], Random({3}), 1e-7));
  }
}

TEST(InterruptCheck, NeverLeavesSomeParametersUpdatedAndOthersNot) {
  for (const ExecutorOptions& options : EveryWayToRun()) {
    TestProgram program;
    program.Feed("x", {{1}, {1}}).State("rate", {{1}, {1}});
    for (const std::string name : {"a", "b"}) {
      program.State(name, {{1}, {0}}).Op("scale", {{"X", {"x"}}}, {{"Out", {name + "@GRAD"}}});
      program.Op("sgd", {{"Param", {name}}, {"Grad", {name + "@GRAD"}}, {"LearningRate", {"rate"}}},
                 {{"ParamOut", {name}}});
    }
    Executor executor(Builtins(), program.scope, options);
    double steps = 0;
    for (int last = 1; last < 6; ++last) {
      steps += IsEndedAt(last, program, executor, {}) ? 0 : 1;
      for (const char* name : {"a", "b"}) EXPECT_EQ(Array::From(program.scope.Get(name)).values[0], -steps);
    }
  }
}

}  // namespace
}  // namespace scull::core
