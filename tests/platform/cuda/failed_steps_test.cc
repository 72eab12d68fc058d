// A training step that fails leaves all state as it found it, wherever it runs.
#include "tests/simulated_gpu/simulated_gpu.h"
#include "tests/support/files.h"
#include "tests/support/test_program.h"

namespace scull::core {
namespace {

// The lookup that may fail is written last, and no update depends on it.
void AddTraining(TestProgram& program, bool looks_up_an_updated_table) {
  program.Feed("g", Random({3, 2})).State("rate", {{1}, {0.1}}).State("steps", Ints({1}, {0}, DataType::kInt64));
  for (const char* name : {"w", "velocity", "table"}) program.State(name, Random({3, 2}, name[0]));
  program.State("power", {{1}, {0.9}}).State("wide", {{3, 2}, Random({3, 2}).values, DataType::kFloat64});
  program.Op("increment", {{"X", {"steps"}}}, {{"Out", {"steps"}}});
  program.Op("momentum", {{"Param", {"w"}}, {"Grad", {"g"}}, {"Velocity", {"velocity"}}, {"LearningRate", {"rate"}}},
             {{"ParamOut", {"w"}}, {"VelocityOut", {"velocity"}}});
  program.Op("scale", {{"X", {"power"}}}, {{"Out", {"power"}}}, {{"scale", 0.9}});
  if (looks_up_an_updated_table) {  // A GPU leaves float64 to the host.
    program.Op("sgd", {{"Param", {"wide"}}, {"Grad", {"wide"}}, {"LearningRate", {"rate"}}}, {{"ParamOut", {"wide"}}});
  }
  program.Op("lookup_table_v2", {{"W", {looks_up_an_updated_table ? "w" : "table"}}, {"Ids", {"ids"}}},
             {{"Out", {"out"}}});
}

void CheckFailedSteps(const Backend& backend) {
  for (ExecutorOptions options : EveryWayToRun()) {
    for (const bool fails_after_updates : {false, true}) {
      TestProgram tried;
      TestProgram clean;
      AddTraining(tried, fails_after_updates);
      AddTraining(clean, fails_after_updates);
      options.device = backend.device;
      Executor executor(*backend.registry, tried.scope, options);
      const auto step = [&](double id) {
        tried.Feed("ids", Ints({1}, {id}, DataType::kInt64)).Run(executor, {"out"}, Builtins());
      };
      for (int good = 0; good < 6; ++good) {
        // The second failure meets a step that a GPU replays.
        if (good % 5 == 0) {
          EXPECT_THAT(ErrorFrom([&] { step(3); }), testing::HasSubstr("lookup_table_v2"));
        }
        step(2);
        clean.Feed("ids", Ints({1}, {2}, DataType::kInt64)).Run({"out"});
      }
      for (const char* name : {"w", "velocity", "power", "steps", "wide"}) {
        EXPECT_TRUE(Agrees(Array::From(tried.scope.Get(name)), Array::From(clean.scope.Get(name)), 1e-6))
            << name << " with " << options.passes.ToString();
      }
    }
  }
}

using FailedSteps = OnEitherGpu;
SCULL_ON_EITHER_GPU(FailedSteps);

TEST_P(FailedSteps, ChangeNoState) { CheckFailedSteps(gpu_); }

TEST(FailedStepsOnTheCpu, ChangeNoState) { CheckFailedSteps(CpuBackend()); }

}  // namespace
}  // namespace scull::core
