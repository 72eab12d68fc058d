#include <numeric>
#include <random>

#include "platform/cuda/divider.h"
#include "platform/cuda/kernel.h"
#include "tests/simulated_gpu/simulated_gpu.h"

namespace scull::core {
namespace {

// Swaps neighbouring warps' values twice through shared memory, which takes three barriers.
struct SwapTwice {
  int missing_barrier;
  int* out;

  void operator()(const ThreadBlock& block) const {
    auto* shared = static_cast<int*>(block.shared);
    const auto barrier = [&](int number) {
      if (number != missing_barrier) block.Sync();
    };
    shared[block.thread] = block.thread;
    barrier(0);
    const int swapped = shared[block.thread ^ kWarpThreads];
    barrier(1);
    shared[block.thread] = swapped;
    barrier(2);
    out[block.thread] = shared[block.thread ^ kWarpThreads];
  }
};

TEST(SimulatedBlocks, ShowEachMissingBarrier) {
  const Backend gpu = SimulatedGpu();
  auto& device = static_cast<CudaDevice&>(*gpu.device);
  std::vector<int> expected(kBlockThreads);
  std::iota(expected.begin(), expected.end(), 0);
  for (const int missing : {-1, 0, 1, 2}) {
    std::vector<int> out(kBlockThreads);
    LaunchBlocks(device, 1, kBlockThreads * sizeof(int), SwapTwice{missing, out.data()});
    device.Synchronize();
    EXPECT_EQ(out == expected, missing < 0) << missing;
  }
}

TEST(Divider, AgreesWithDivision) {
  std::mt19937_64 engine(1);
  for (int trial = 0; trial < 200'000; ++trial) {
    const auto near_a_power = [&] {
      return std::max<int64_t>((int64_t{1} << engine() % 34) + static_cast<int>(engine() % 3) - 1, 1);
    };
    const auto any = [&] {
      return trial % 2 == 0 ? near_a_power() : static_cast<int64_t>(engine() >> (30 + engine() % 34)) + 1;
    };
    const int64_t divisor = any();
    const int64_t index = any() - 1;
    const auto [quotient, remainder] = Divider(divisor).Split(index);
    ASSERT_TRUE(quotient == index / divisor && remainder == index % divisor) << index << " / " << divisor;
  }
}

}  // namespace
}  // namespace scull::core
