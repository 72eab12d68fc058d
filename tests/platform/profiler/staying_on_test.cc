#include <fmt/core.h>

#include <filesystem>
#include <thread>

#include "platform/profiler/bounded_timeline.h"
#include "platform/profiler/event.h"
#include "platform/profiler/recording.h"
#include "platform/profiler/ring.h"
#include "platform/profiler/timeline_writer.h"
#include "report/analysis/analysis.h"
#include "tests/support/files.h"
#include "tests/support/reports.h"

namespace scull::core::profiler {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

void RunStep(FunctionRef<void()> body) {
  CountStep();
  Event step(StepName());
  body();
  step.set_outcome(static_cast<uint32_t>(StepKind::kSteady));
}

void RunStepOf(const std::string& op) {
  RunStep([&] { const Event event(Intern(op)); });
}

TEST(Schedule, RecordsTheChosenStepsOfEachPeriod) {
  const TemporaryFolder folder;
  StartRecording({.path = folder / "t", .schedule = {.skip = 2, .record = 2, .period = 5}});
  for (int step = 0; step < 13; ++step) RunStepOf(std::to_string(step));
  StopRecording(SortKey::kFirstEnd);
  EXPECT_THAT(RowNames(ReportOf(folder / "t").merged), ElementsAre("2", "3", "7", "8", "12"));
  EXPECT_FALSE(IsRecording());
}

TEST(Pause, RecordsNothingAndIsAPartOfTheBudget) {
  const TemporaryFolder folder;
  SetRecordingPaused(true);  // Forgotten, as nothing runs.
  StartRecording({.path = folder / "t"});
  RunStepOf("before");
  SetRecordingPaused(true);
  RunStepOf("during");
  std::this_thread::sleep_for(std::chrono::milliseconds(10));
  SetRecordingPaused(false);
  RunStepOf("after");
  StopRecording(SortKey::kFirstEnd);
  const Analysis analysis(std::vector{folder / "t"});
  EXPECT_THAT(RowNames(analysis.events.merged), ElementsAre("before", "after"));
  EXPECT_GE(analysis.budget[Part::kPaused], 9.9e6);
}

TEST(Pause, OutlastsAReset) {
  const TemporaryFolder folder;
  StartRecording({.path = folder / "t"});
  SetRecordingPaused(true);
  ResetRecording();
  RunStepOf("during");
  SetRecordingPaused(false);
  RunStepOf("after");
  StopRecording(SortKey::kFirstEnd);
  EXPECT_THAT(RowNames(ReportOf(folder / "t").merged), ElementsAre("after"));
}

TEST(DroppedEvents, AreInTheTotalsUnderTheirParents) {
  const TemporaryFolder folder;
  const int64_t start_ns = 0;
  TimelineWriter writer(folder / "t", {}, start_ns);
  ThreadLog log(/*limit_bytes=*/0);
  const auto drain = [&] {
    log.Drain([&](std::span<const Record> records) { writer.AddRecords({}, records); },
              [&](std::span<const Aggregate::Row> rows) { writer.AddAggregate({}, rows); });
  };
  for (int outer = 0; outer < 7; ++outer) {
    log.Append(Intern("outer"), 0);
    for (int inner = 0; inner < 3000; ++inner) {
      log.Append(Intern("inner"), 0);
      if (outer % 3 == 2 && inner == 1500) drain();
      log.Append(kEndRecord, 0);
    }
    log.Append(kEndRecord, 0);
  }
  drain();
  writer.Flush({});
  const EventsReport report = ReportOf(folder / "t");
  EXPECT_GT(report.health.summed, 1000);
  ASSERT_THAT(RowNames(report.merged), ElementsAre("outer", "outer/inner"));
  const std::vector<EventRow>& rows = report.merged.rows;
  EXPECT_THAT((std::array{rows[0].calls, rows[1].calls}), ElementsAre(7, 21'000));
  EXPECT_EQ(rows[0].self_ns + rows[1].host_ns, rows[0].host_ns);
}

TEST(Ring, KeepsExactTotalsInAFileOfBoundedSize) {
  for (const size_t ring_bytes : {0, 100'000}) {
    const TemporaryFolder folder;
    StartRecording({.path = folder / "t", .ring_bytes = ring_bytes});
    {
      const Event whole(Intern("whole"));
      for (int step = 0; step < 50'000; ++step) RunStepOf("op");
      for (int thread = 0; thread < 20; ++thread) std::thread([] { RunStepOf("request"); }).join();
    }
    StopRecording(SortKey::kFirstEnd);
    const EventsReport report = ReportOf(folder / "t");
    EXPECT_EQ(RowNamed(report, "whole").calls, 1);
    EXPECT_EQ(RowNamed(report, "whole/op").calls, 50'000);
    EXPECT_EQ(RowNamed(report, "whole").self_ns + RowNamed(report, "whole/op").host_ns,
              RowNamed(report, "whole").host_ns);
    EXPECT_EQ(RowNamed(report, "request").calls, 20);
    EXPECT_EQ(report.steps.steady().count, 50'020);
    EXPECT_EQ(report.health.recorded + report.health.summed, 100'041);
    EXPECT_LE(report.health.recorded, ring_bytes / 32 + 2);
    EXPECT_LT(std::filesystem::file_size(folder / "t"), 60'000);
  }
}

// A service: a range that stays open, a thread and a plan for each request, dropped events, and work on a device.
void Serve(TimelineSink& sink, const int64_t& start_ns, FunctionRef<void()> after_round) {
  constexpr uint32_t kRequests = 2000;
  uint64_t now = Ticks();
  proto::Totals totals;
  sink.AddRecords({.serial = 1, .name = "main"}, std::array{Record{now, Intern("whole"), 0}});
  for (uint32_t request = 1; request <= kRequests; ++request) {
    const ThreadIdentity thread{.serial = 1 + request, .name = "worker"};
    proto::Plan plan;
    plan.set_first_node_id(request);
    plan.add_nodes();
    sink.AddPlan(plan);
    std::vector<Record> records = {{now, StepName(), 0}};
    for (int op = 0; op < 20; ++op) {
      records.push_back({now += 100, Intern(request == kRequests ? "last" : "op", EventKind::kOp), request});
      records.push_back({now += 1000 + 7 * request, kEndRecord, 0});
    }
    sink.AddRecords(thread, records);
    sink.AddAggregate(thread, std::array{Aggregate::Row{{Aggregate::kTop, Intern("dropped"), 0}, 3, 9000, 1000, 5000}});
    sink.AddRecords(thread, std::array{Record{now += 9000, kEndRecord, static_cast<uint32_t>(StepKind::kSteady)}});
    sink.AddDeviceActivity({.activities = {{.name = "kernel", .start_ns = start_ns, .end_ns = start_ns + 1}}});
    sink.RetireThread(thread);
    sink.RetirePlan(request);
    if (request == kRequests) sink.AddRecords({.serial = 1, .name = "main"}, std::array{Record{now, kEndRecord, 0}});
    totals.set_time_ns(TicksToNanoseconds(now) - start_ns);
    totals.set_stopped(request == kRequests);
    sink.Flush(totals);
    after_round();
  }
}

TEST(BoundedTimeline, PastItsLimitHasTheNewestEventsAndTheTotalsOfAll) {
  constexpr uint64_t kLimit = 200'000;
  const TemporaryFolder folder;
  const int64_t start_ns = TicksToNanoseconds(Ticks());
  BoundedTimeline roomy(folder / "whole", {}, start_ns, 100 * kLimit);
  Serve(roomy, start_ns, [] {});
  BoundedTimeline bounded(folder / "bounded", {}, start_ns, kLimit);
  Serve(bounded, start_ns, [&] { ASSERT_LE(std::filesystem::file_size(folder / "bounded"), kLimit); });
  ASSERT_GT(std::filesystem::file_size(folder / "whole"), 2 * kLimit);

  const EventsReport whole = ReportOf(folder / "whole");
  const EventsReport report = ReportOf(folder / "bounded");
  ASSERT_THAT(RowNames(report.merged), testing::UnorderedElementsAre("whole", "op", "dropped", "last"));
  for (const EventRow& expected : whole.merged.rows) {
    const EventRow row = RowNamed(report, expected.name);
    EXPECT_EQ(row.calls, expected.calls) << row.name;
    // Each time is rounded to the nanosecond.
    EXPECT_NEAR(row.host_ns, expected.host_ns, 2 * row.calls) << row.name;
    EXPECT_NEAR(row.max_ns, expected.max_ns, 2) << row.name;
  }
  EXPECT_EQ(report.steps.steady().count, 2000);
  EXPECT_NEAR(report.steps.steady().p50_ns, whole.steps.steady().p50_ns, 0.01 * whole.steps.steady().p50_ns);
  EXPECT_TRUE(report.health.complete);
  EXPECT_THAT(report.health.notices, ElementsAre(HasSubstr("SCULL_MAX_TIMELINE_MIB")));
  EXPECT_THAT(whole.health.notices, ElementsAre());
  const Timeline timeline(folder / "bounded");
  EXPECT_TRUE(timeline.plans().contains(2000));
  EXPECT_LT(timeline.plans().size() + timeline.threads().size(), 500) << "the rest have left with their events";
  EXPECT_EQ(timeline.device().activities_size() + timeline.totals().device_dropped(), 2000);
}

TEST(Names, ThatOneRecordingUsedUpAreThereForTheNext) {
  const auto name_of = [](const std::string& text) { return LookUpName(InternForRecording(text)).text; };
  NameId most = 0;
  for (int round = 0; round < 4; ++round) {
    StartRecording({});
    EXPECT_EQ(name_of("request"), "request");
    for (int i = 0; i < 70; ++i) {
      const NameId id = InternForRecording(fmt::format("{} {:>1048576}", round, i));
      if (round >= 2) {
        EXPECT_LE(id, most) << "the names of the last but one are freed";
      }
      most = std::max(most, id);
    }
    EXPECT_EQ(name_of("another"), "(too many names)");
    StopRecording(SortKey::kFirstEnd);
  }
}

TEST(Ring, LeavesAReaderTheFileThatItOpened) {
  const TemporaryFolder folder;
  const auto record = [&](const std::string& op) {
    StartRecording({.path = folder / "t", .ring_bytes = 1 << 16});
    RunStepOf(op);
    StopRecording(SortKey::kFirstEnd);
  };
  record("old");
  const Timeline opened(folder / "t");
  record("new");
  struct Names : EventVisitor {
    void Begin(const TimelineEvent& /*event*/) override {}
    void End(const TimelineEvent& event) override { ended.push_back(event.name->text()); }
    std::vector<std::string> ended;
  } names;
  opened.Replay(names);
  EXPECT_THAT(names.ended, testing::Contains("old"));
}

TEST(Ring, CatchesOneSlowStepAmongMany) {
  const TemporaryFolder folder;
  StartRecording({.path = folder / "t", .ring_bytes = 1 << 18, .slow_step_ns = 400'000'000});
  for (int step = 0; step < 100'000; ++step) {
    RunStep([&] {
      const Event event(Intern(step == 30'000 ? "stall" : "op"));
      if (step == 30'000) std::this_thread::sleep_for(std::chrono::milliseconds(410));
    });
  }
  StopRecording(SortKey::kFirstEnd);
  EXPECT_THAT(folder.List(), ElementsAre("t", "t.slow1"));
  const Analysis dump(std::vector{folder / "t.slow1"});
  EXPECT_GT(dump.ModelOfSlowestStep()->slowest.sample->ns, 400e6) << "the step itself is there, not only its total";
  EXPECT_THAT(dump.events.health.notices, ElementsAre(HasSubstr("over the limit of 400 ms")));
  EXPECT_THAT(ReportOf(folder / "t").health.notices, ElementsAre(HasSubstr("1 step passed the latency limit")));
}

TEST(Ring, ForgetsAPlanOnceItsEventsHaveLeftAndOldDumps) {
  const TemporaryFolder folder;
  const int64_t start_ns = 0;
  Ring ring(folder / "t", {}, start_ns, /*limit_bytes=*/1000, /*slow_step_ns=*/1);
  proto::Totals totals;
  for (uint32_t id = 1; id <= 30; ++id) {
    proto::Plan plan;
    plan.set_first_node_id(id);
    plan.add_nodes();
    ring.AddPlan(plan);
    const uint64_t now = Ticks();
    ring.AddRecords({.serial = 1}, std::array{Record{now, StepName(), 0}, Record{now + 1000, kEndRecord, 1}});
    if (id > 1) ring.RetirePlan(id);
    totals.set_time_ns(id * uint64_t{2'000'000'000});
    totals.set_stopped(id == 30);
    ring.Flush(totals);
  }
  const Timeline timeline(folder / "t");
  EXPECT_TRUE(timeline.plans().contains(1));
  EXPECT_LT(timeline.plans().size(), 5);
  EXPECT_EQ(folder.List().size(), 1 + Ring::kDumpsKept);
}

}  // namespace
}  // namespace scull::core::profiler
