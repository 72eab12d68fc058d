#include "platform/memory/memory_pool.h"

#include <gtest/gtest.h>
#include <algorithm>

#include <thread>

namespace scull::core {
namespace {

constexpr size_t kMib = size_t{1} << 20;

// Returns the address of the run's arena.
const void* RunWith(MemoryPool& pool, size_t bytes) {
  MemoryPool::Arena arena = pool.Take(bytes);
  EXPECT_GE(arena.memory.bytes(), bytes);
  const void* address = arena.memory.data();
  pool.Give(std::move(arena));
  pool.CountRun();
  return address;
}

TEST(MemoryPool, LendsOneArenaToRunsThatTakeTurns) {
  MemoryPool pool;
  RunWith(pool, 10 * kMib);
  const void* largest = RunWith(pool, 40 * kMib);
  for (int run = 0; run < 200; ++run) ASSERT_EQ(RunWith(pool, run % 5 == 0 ? 40 * kMib : 2 * kMib), largest);
  EXPECT_EQ(pool.bytes(), 40 * kMib);
}

TEST(MemoryPool, GivesRunsAtOnceTheirBestFits) {
  MemoryPool pool;
  MemoryPool::Arena large = pool.Take(20 * kMib);
  MemoryPool::Arena small = pool.Take(4 * kMib);
  const void* small_address = small.memory.data();
  pool.Give(std::move(small));
  pool.Give(std::move(large));
  EXPECT_EQ(RunWith(pool, 3 * kMib), small_address);
  EXPECT_EQ(pool.bytes(), 24 * kMib);
}

TEST(MemoryPool, FreesWhatSmallRunsDoNotNeed) {
  MemoryPool pool;
  RunWith(pool, 200 * kMib);
  const auto use_buffer = [&](size_t bytes) { const Memory memory(bytes, pool.buffers()); };
  use_buffer(64 * kMib);
  for (int run = 0; run < 32; ++run) {
    use_buffer(kMib);
    RunWith(pool, 2 * kMib);
  }
  EXPECT_EQ(pool.bytes(), 3 * kMib);
}

TEST(MemoryPool, LearnsToKeepWhatKeepsComingBack) {
  MemoryPool pool;
  std::vector<bool> was_kept;
  for (int page = 0; page < 12; ++page) {
    RunWith(pool, 100 * kMib);
    for (int line = 0; line < 60; ++line) RunWith(pool, 2 * kMib);
    was_kept.push_back(pool.bytes() == 100 * kMib);
  }
  EXPECT_FALSE(was_kept[0]);
  EXPECT_EQ(std::count(was_kept.begin() + 6, was_kept.end(), true), 6);
}

TEST(MemoryPool, ReleasesAllThatIsIdleAtOnce) {
  MemoryPool pool;
  MemoryPool::Arena busy = pool.Take(4 * kMib);
  RunWith(pool, 50 * kMib);
  pool.ReleaseIdle();
  EXPECT_EQ(pool.bytes(), 4 * kMib);
  pool.Give(std::move(busy));
}

TEST(MemoryPool, OfTheProcessEmptiesWhenNothingRuns) {
  MemoryPool& pool = MemoryPool::OfProcess();
  RunWith(pool, 50 * kMib);
  for (int wait = 0; wait < 1000 && pool.bytes() >= 50 * kMib; ++wait)
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  EXPECT_LT(pool.bytes(), 50 * kMib);
}

}  // namespace
}  // namespace scull::core
