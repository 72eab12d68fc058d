#include "platform/profiler/well_known.h"
#include "report/analysis/findings.h"
#include "report/job_clock.h"
#include "report/whatif.h"
#include "tests/report/made_up_timeline.h"

namespace scull::core {
namespace {

using namespace profiler;
using Name = proto::EventName;

void AddReading(MadeUpTimeline& made, int64_t time_ns, int64_t job_ns) {
  proto::Totals::ClockReading& reading = *made.totals.add_clock();
  reading.set_time_ns(time_ns);
  reading.set_job_ns(job_ns);
}

// Steps of 10 ms. The rank computes, begins its sum, computes for 1 ms more, and waits until the step is over.
std::string SaveRank(MadeUpTimeline& made, uint32_t rank, uint64_t compute_ms, uint64_t began_early_ms) {
  made.recording.mutable_rank()->set_index(rank);
  made.recording.mutable_rank()->set_count(2);
  AddReading(made, static_cast<int64_t>(began_early_ms * kMs), 50 * kMs);
  const int before = made.Node("before");
  const int after = made.Node("after", {before});
  made.Wait(began_early_ms * kMs);
  made.Steps(20, [&] {
    made.Op(before, compute_ms * kMs);
    made.Event(kInFlightName, Name::DETAIL, [&] {
      made.Op(after, 1 * kMs);
      made.Range(kRankWaitName, (9 - compute_ms) * kMs, Name::DETAIL);
    });
  });
  return made.Save();
}

TEST(Ranks, TellHiddenFromExposedFromWaitingOnOneClock) {
  std::array<MadeUpTimeline, 2> made;
  const std::vector<std::string> paths = {SaveRank(made[1], 1, 7, 3), SaveRank(made[0], 0, 2, 0)};
  const Analysis analysis(paths);
  std::vector<double> ms;
  for (const RankTime& rank : analysis.job.ranks) {
    for (const std::optional<double>& ns : {rank.hidden_ns, rank.exposed_ns, rank.waiting_ns})
      ms.push_back(ns.value() / kMs);
  }
  EXPECT_THAT(ms, testing::ElementsAre(0, 3, 4, 1, 2, 0));
  const Finding first = Diagnose(analysis).at(0);
  EXPECT_EQ(first.kind, "straggler");
  EXPECT_EQ(first.subject, "rank 1");
  EXPECT_THAT(first.evidence, testing::HasSubstr("on ops"));
}

TEST(Ranks, ThatKeepStepHaveNoStraggler) {
  std::array<MadeUpTimeline, 2> made;
  const std::vector<std::string> paths = {SaveRank(made[0], 0, 2, 0), SaveRank(made[1], 1, 2, 0)};
  const Findings findings = Diagnose(Analysis(paths));
  EXPECT_EQ(findings.at(0).kind, "communication");
  EXPECT_EQ(std::ranges::count(findings, "straggler", &Finding::kind), 0);
  EXPECT_TRUE(Analysis(std::vector{paths[0], paths[0]}).job.ranks.empty());
}

TEST(Ranks, TheStoredTimelinesOfAJobOpen) {
  const Analysis analysis(std::vector{SourcePath("tests/data/timelines/v1_rank0.timeline"),
                                      SourcePath("tests/data/timelines/v1_rank1.timeline")});
  ASSERT_EQ(analysis.job.ranks.size(), 2);
  EXPECT_NEAR(analysis.job.ranks[0].exposed_ns.value(), 45'919, 1);
  EXPECT_NEAR(analysis.job.ranks[0].waiting_ns.value(), 37'218, 1);
  EXPECT_GT(analysis.plans.at(0).plan->gradients_size(), 0);
}

TEST(Ranks, ClocksAreCorrectedForDrift) {
  MadeUpTimeline made;
  AddReading(made, 0, 1000);
  AddReading(made, 2'000'000'000, 2'000'201'000);
  EXPECT_NEAR(JobClock(Timeline(made.Save()))(1'000'000'000), 1'000'101'000, 1);
}

TEST(WhatIf, RanksHideWhatIsSentBeforeTheBackwardPassEnds) {
  MadeUpTimeline made;
  const int early = made.Node("early_grad");
  const int late = made.Node("late_grad", {early});
  for (const auto& [node, bytes] : {std::pair(early, 4'000'000), {late, 1000}}) {
    proto::Plan::Gradient& gradient = *made.plan.add_gradients();
    gradient.set_value(node);
    gradient.set_bytes(bytes);
  }
  made.Steps(10, [&] {
    made.Op(early, 5 * kMs);
    made.Op(late, 5 * kMs);
  });
  const auto predicted_ms = [&](int ranks, double bytes_per_ns) {
    const View view = Predict(made.Analyse(), {.ranks = ranks, .network = {bytes_per_ns, /*latency_ns=*/0}});
    return std::get<double>(view.facts.at(1).cell.value) / kMs;
  };
  EXPECT_EQ(predicted_ms(1, 0.1), 10);
  EXPECT_NEAR(predicted_ms(2, 1), 10, 0.01);
  EXPECT_NEAR(predicted_ms(2, 0.5), 13, 0.02);
  EXPECT_NEAR(predicted_ms(4, 0.5), 17, 0.02);
}

}  // namespace
}  // namespace scull::core
