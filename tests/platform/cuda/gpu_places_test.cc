#include "tests/simulated_gpu/simulated_gpu.h"
#include "tests/support/files.h"
#include "tests/support/test_program.h"
#include "tests/support/training.h"

namespace scull::core {
namespace {

TEST(GpuPlaces, SumOnTheDevicesAndGoOnAfterAFailure) {
  for (const char* passes : {"all", "none"}) {
    const SimulatedGpuOptions first;
    const Backend gpu = SimulatedGpu(first);
    SmallTraining three(*gpu.registry, {.threads = 3, .passes = PassSet::Parse(passes)},
                        {.devices = {gpu.device, SimulatedGpu().device, SimulatedGpu().device}});
    SmallTraining one(Builtins(), {.threads = 1}, {});
    for (int step = 0; step < 4; ++step) {
      three.Step(11);
      one.Step(11);
    }
    EXPECT_EQ(first.counts->all_reduces, 8);
    EXPECT_THAT(ErrorFrom([&] { three.Step(11, /*last_id=*/20); }), testing::HasSubstr("on place 2 of 3"));
    three.Step(5);
    one.Step(5);
    EXPECT_TRUE(three.AgreesWith(one, 1e-5)) << passes;
  }
}

TEST(GpuPlaces, ShareTheStatisticsOfSyncBatchNorm) {
  const auto run = [](const OpRegistry& registry, Places places) {
    TestProgram program;
    program.Feed("x", Random({5, 3, 2, 2})).State("mean", {{3}}).State("variance", {{3}});
    program.Declare("x", {.is_feed = true, .dtype = DataType::kFloat32, .shape = {-1, 3, 2, 2}});
    program.Op("relu", {{"X", {"x"}}}, {{"Out", {"a"}}});
    program.Op("sync_batch_norm", {{"X", {"a"}}, {"Mean", {"mean"}}, {"Variance", {"variance"}}},
               {{"Y", {"b"}}, {"MeanOut", {"mean"}}, {"VarianceOut", {"variance"}}});
    program.Op("tanh", {{"X", {"b"}}}, {{"Out", {"y"}}});
    std::vector<Tensor> results;
    ParallelExecutor executor(registry, program.scope, {.threads = 2}, std::move(places));
    for (int step = 0; step < 4; ++step) executor.Run(program.RequestFor({"y"}, registry), program.Views(), results);
    return std::pair(Array::From(results[0]), Array::From(program.scope.Get("variance")));
  };
  const Backend gpu = SimulatedGpu();
  const auto split = run(*gpu.registry, {.devices = {gpu.device, SimulatedGpu().device}});
  const auto whole = run(Builtins(), {});
  EXPECT_TRUE(Agrees(split.first, whole.first, 1e-5));
  EXPECT_TRUE(Agrees(split.second, whole.second, 1e-5));
}

}  // namespace
}  // namespace scull::core
