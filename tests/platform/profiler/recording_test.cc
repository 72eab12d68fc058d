#include "platform/profiler/recording.h"

#include <thread>

#include "platform/profiler/event.h"
#include "platform/profiler/thread_registry.h"
#include "tests/support/files.h"
#include "tests/support/reports.h"

namespace scull::core::profiler {
namespace {

using testing::ElementsAre;

TEST(ThreadLog, AggregatesWholeEventsWhenFullAndRecovers) {
  ThreadLog log(/*limit_bytes=*/0);
  constexpr int kEvents = 3 * ThreadLog::kBlockRecords;
  int64_t depth = 0;
  uint64_t begun = 0;
  std::array<uint64_t, 2> dropped_by_depth{};
  const auto drain = [&] {
    log.Drain(
        [&](std::span<const Record> records) {
          for (const Record& record : records) {
            // An inner event is only ever found inside the one that it was in.
            if (record.name != kEndRecord) {
              ASSERT_EQ(record.name, kFirstNameId + depth);
            }
            depth += record.name == kEndRecord ? -1 : 1;
            begun += record.name == kEndRecord ? 0 : 1;
          }
        },
        [&](std::span<const Aggregate::Row> rows) {
          for (const Aggregate::Row& row : rows) {
            const int64_t row_depth = depth + (row.key.parent == Aggregate::kTop ? 0 : 1);
            ASSERT_EQ(row.key.name, kFirstNameId + row_depth);
            dropped_by_depth.at(row_depth) += row.calls;
          }
        });
  };
  for (int i = 0; i < kEvents; ++i) {
    log.Append(kFirstNameId, 0);
    if (i % 5000 == 4999) drain();
    log.Append(kFirstNameId + 1, 0);
    log.Append(kEndRecord, 0);
    log.Append(kEndRecord, 0);
  }
  drain();
  const uint64_t dropped = dropped_by_depth[0] + dropped_by_depth[1];
  EXPECT_EQ(depth, 0);
  EXPECT_GT(dropped, 0);
  EXPECT_GT(begun, ThreadLog::kBlockRecords);
  EXPECT_EQ(begun + dropped, 2 * kEvents);
}

TEST(Recording, KeepsTheEventsOfThreadsThatHaveExited) {
  const size_t before = ThreadRegistry::Get().size();
  const EventsReport report = Profile(TracerOption::kDefault, [] {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([] {
        for (int i = 0; i < 20'000; ++i) const Event event(Intern("work"));
      });
    }
  });
  EXPECT_EQ(RowNamed(report, "work").calls, 80'000);
  EXPECT_EQ(report.threads.size(), 4);
  EXPECT_EQ(report.health.dropped, 0);
  EXPECT_EQ(ThreadRegistry::Get().size(), before);
}

TEST(Recording, EventsMayStraddleAResetAndAStop) {
  std::optional<Event> left_open;
  const EventsReport first = Profile(TracerOption::kDefault, [&] {
    {
      const Event forgotten(Intern("before_reset"));
      ResetRecording();
      const Event kept(Intern("after_reset"));
    }
    left_open.emplace(Intern("open"));
    const Event child(Intern("child"));
  });
  EXPECT_THAT(RowNames(first.merged), ElementsAre("after_reset", "open", "open/child"));
  EXPECT_EQ(first.health.unfinished, 1);

  const EventsReport second = Profile(TracerOption::kDefault, [&] {
    left_open.reset();
    const Event event(Intern("next"));
  });
  EXPECT_THAT(RowNames(second.merged), ElementsAre("next"));
}

TEST(Recording, StartsAndStopsWhileOtherThreadsRecord) {
  std::vector<std::jthread> threads(3);
  for (std::jthread& thread : threads) {
    thread = std::jthread([](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        const Event outer(Intern("outer"));
        const Event inner(Intern("inner"));
        std::this_thread::sleep_for(std::chrono::microseconds(10));
      }
    });
  }
  uint64_t recorded = 0;
  for (int round = 0; round < 200; ++round) {
    const EventsReport report = Profile(TracerOption::kDefault, [&] {
      if (round % 3 == 0) ResetRecording();
      std::this_thread::sleep_for(std::chrono::microseconds(300));
    });
    ASSERT_TRUE(report.health.complete);
    ASSERT_THAT(RowNames(report.merged), testing::IsSubsetOf({"outer", "inner", "outer/inner"}));
    recorded += report.health.recorded;
  }
  EXPECT_GT(recorded, 0);
}

TEST(Recording, TimesAgreeWithTheSystemsClock) {
  int64_t outside_ns = 0;
  const EventsReport report = Profile(TracerOption::kDefault, [&] {
    const int64_t start = SteadyNanoseconds();
    {
      const Event event(Intern("nap"));
      std::this_thread::sleep_for(std::chrono::milliseconds(30));
    }
    outside_ns = SteadyNanoseconds() - start;
  });
  EXPECT_GT(RowNamed(report, "nap").host_ns, 29'900'000);
  EXPECT_LT(RowNamed(report, "nap").host_ns, outside_ns + 100'000);
}

}  // namespace
}  // namespace scull::core::profiler
