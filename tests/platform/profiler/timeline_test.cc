#include "platform/profiler/timeline.h"

#include <random>
#include <thread>

#include "platform/os/file.h"
#include "platform/profiler/event.h"
#include "platform/profiler/timeline_format.h"
#include "tests/support/files.h"
#include "tests/support/reports.h"

namespace scull::core::profiler {
namespace {

using testing::HasSubstr;

constexpr size_t kFileHeaderBytes = 12;

// Ten events, in several chunks.
std::string SmallTimeline(const TemporaryFolder& folder) {
  RecordInto(folder / "whole", State::kCpu, TracerOption::kDefault, [] {
    for (uint32_t i = 0; i < 5; ++i) {
      const Event outer(Intern("outer"), i);
      const Event inner(Intern("inner"));
      std::this_thread::sleep_for(std::chrono::milliseconds(15));
    }
  });
  return ReadFile(folder / "whole");
}

TEST(Timeline, GivesItsWholeChunksWhenCutAtAnyByte) {
  const TemporaryFolder folder;
  const std::string whole = SmallTimeline(folder);
  uint64_t recorded = 0;
  for (size_t size = kFileHeaderBytes; size <= whole.size(); ++size) {
    const EventsReport report = ReportOf(folder.Write("cut", whole.substr(0, size)));
    ASSERT_EQ(report.health.complete, size == whole.size());
    ASSERT_GE(report.health.recorded, recorded);
    recorded = report.health.recorded;
  }
  EXPECT_EQ(recorded, 10);
  EXPECT_THAT(ErrorFrom([&] { ReportOf(folder.Write("cut", whole.substr(0, 5))); }),
              HasSubstr("ends within its header"));
}

TEST(Timeline, NoticesEveryDamagedByte) {
  const TemporaryFolder folder;
  const std::string whole = SmallTimeline(folder);
  for (size_t at = kFileHeaderBytes; at < whole.size(); ++at) {
    std::string damaged = whole;
    damaged[at] = static_cast<char>(damaged[at] ^ 0x40);
    ASSERT_FALSE(ReportOf(folder.Write("damaged", damaged)).health.complete) << at;
  }
}

TEST(Timeline, SkipsUnknownChunksAndRefusesUnknownFiles) {
  const TemporaryFolder folder;
  std::string bytes = SmallTimeline(folder);
  bytes.insert(kFileHeaderBytes, ChunkOf(999, "from a later release"));
  EXPECT_EQ(ReportOf(folder.Write("extended", bytes)).health.recorded, 10);
  bytes[kTimelineMagic.size()] = 99;
  EXPECT_THAT(ErrorFrom([&] { ReportOf(folder.Write("newer", bytes)); }), HasSubstr("use a newer scull"));
  EXPECT_THAT(ErrorFrom([&] { ReportOf(folder.Write("text", "hello")); }), HasSubstr("text: is not a scull timeline"));
}

TEST(Timeline, RefusesNonsenseBehindGoodChecksums) {
  const TemporaryFolder folder;
  const std::string whole = SmallTimeline(folder);
  std::mt19937 engine(1);
  int refused = 0;
  for (int round = 0; round < 300; ++round) {
    proto::Events events;
    for (int i = 0; i < 6; ++i) events.mutable_records()->push_back(static_cast<char>(engine() % 24));
    const std::string path = folder.Write("odd", whole + ChunkOf(proto::CHUNK_EVENTS, events.SerializeAsString()));
    refused += ErrorFrom([&] { EventsAsText(ReportOf(path)); }).find("makes no sense") != std::string::npos ? 1 : 0;
  }
  EXPECT_GT(refused, 200);
}

TEST(Timeline, OpensTheStoredFileOfEachVersion) {
  for (uint32_t version = 1; version <= kTimelineVersion; ++version) {
    const std::string path = SourcePath("tests/data/timelines/v" + std::to_string(version));
    EXPECT_EQ(EventsAsText(ReportOf(path + ".timeline")), ReadFile(path + ".txt"));
    const Timeline timeline(path + ".timeline");
    ASSERT_EQ(timeline.plans().size(), 1);
    EXPECT_GT(timeline.plans().begin()->second.edges_size(), 0);
    EXPECT_GT(timeline.device().activities_size(), 0);
  }
  const std::string ring = SourcePath("tests/data/timelines/v1_ring");
  EXPECT_EQ(EventsAsText(ReportOf(ring + ".timeline")), ReadFile(ring + ".txt"));
}

}  // namespace
}  // namespace scull::core::profiler
