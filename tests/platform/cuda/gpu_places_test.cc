#include "tests/simulated_gpu/simulated_gpu.h"
#include "tests/support/files.h"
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

}  // namespace
}  // namespace scull::core
