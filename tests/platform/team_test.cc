#include "platform/threads/team.h"

#include <numeric>
#include <set>
#include <thread>

#include "platform/error.h"
#include "tests/support/files.h"

namespace scull::core {
namespace {

constexpr double kSlowItemNs = 1e6;

TEST(Team, VisitsEachItemOnceFromManyCallers) {
  for (const int threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    std::vector<std::jthread> callers;
    callers.reserve(3);
    for (int caller = 0; caller < 3; ++caller) {
      callers.emplace_back([&pool] {
        Team team(pool);
        for (int count = 0; count < 300; ++count) {
          std::vector<int> visits(count);
          team.ParallelFor(count, kSlowItemNs, [&](int64_t begin, int64_t end) {
            team.ParallelFor(end - begin, kSlowItemNs, [&](int64_t from, int64_t to) {
              for (int64_t i = from; i < to; ++i) ++visits[begin + i];
            });
          });
          ASSERT_EQ(visits, std::vector(count, 1));
        }
      });
    }
  }
}

TEST(Team, WakesSleepingWorkers) {
  ThreadPool pool(3);
  Team team(pool);
  for (int round = 0; round < 20; ++round) {
    std::this_thread::sleep_for(std::chrono::microseconds(100 * round));
    std::atomic<int> arrived = 0;
    // Ends only if three threads are in it at once.
    team.ParallelFor(3, kSlowItemNs, [&](int64_t /*begin*/, int64_t /*end*/) {
      for (++arrived; arrived < 3;) std::this_thread::yield();
    });
    EXPECT_EQ(arrived, 3);
  }
}

TEST(Team, AloneItRunsTheSameShardsItself) {
  ThreadPool pool(3);
  Team team(pool);
  team.set_works_alone(true);
  std::atomic<int> on_caller = 0;
  team.ParallelFor(100, kSlowItemNs, [&](int64_t /*begin*/, int64_t /*end*/) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    on_caller += ThreadPool::WorkerIndex() == 0 ? 1 : 0;
  });
  EXPECT_EQ(on_caller, Team(pool).Shards(100, kSlowItemNs));
}

TEST(Team, KeepsCheapLoopsOnTheCaller) {
  ThreadPool pool(4);
  EXPECT_EQ(Team(pool).Shards(100, 1), 1);
  EXPECT_GE(Team(pool).Shards(100, kSlowItemNs), 4);
}

TEST(Team, RethrowsTheFirstShardsError) {
  ThreadPool pool(4);
  Team team(pool);
  const auto fail_from_3 = [](int64_t begin, int64_t /*end*/) { Require(begin < 3, "item {}", begin); };
  for (int round = 0; round < 50; ++round) {
    EXPECT_EQ(ErrorFrom([&] { team.ParallelFor(8, kSlowItemNs, fail_from_3); }), "item 3");
  }
}

}  // namespace
}  // namespace scull::core
