// The model as the first level of a profile, and what delays its steps.
#include "platform/profiler/well_known.h"
#include "report/analysis/findings.h"
#include "report/diff.h"
#include "report/live/prometheus.h"
#include "report/report.h"
#include "report/whatif.h"
#include "tests/report/made_up_timeline.h"

namespace scull::core {
namespace models_test {

using profiler::StepKind;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// A detector of 2 ms a step that no thread can help with, and a recogniser of 9 ms that all can.
class TwoModels : public testing::Test {
 protected:
  TwoModels() {
    made.SwitchToModel("detector", "/models/det/inference.json");
    const int pool = made.Node("pool2d");
    made.Steps(10, [&] { made.Op(pool, 2 * kMs); });
    made.Range("crop", 30 * kMs);
    made.SwitchToModel("recogniser", "/models/rec/inference.json");
    const int conv = made.Node("conv2d");
    made.Steps(20, [&] { made.LoopOp(conv, 9 * kMs); });
  }

  MadeUpTimeline made;
};

TEST_F(TwoModels, AreListedLongestFirstWithTheCallersRanges) {
  const Analysis& analysis = made.Analyse();
  ASSERT_EQ(analysis.models.size(), 2);
  EXPECT_EQ(analysis.models[0].name, "recogniser");
  EXPECT_DOUBLE_EQ(analysis.models[0].share, 0.9);
  EXPECT_EQ(analysis.models[0].all.p50_ns, 9e6);
  EXPECT_EQ(analysis.models[1].all.count, 10);
  EXPECT_EQ(analysis.models[1].part(Part::kOps), 20e6);
  EXPECT_THAT(ReportAsText(analysis, "summary"),
              AllOf(HasSubstr("recogniser takes 90.0%"), HasSubstr("range \"crop\""), Not(HasSubstr("slowest"))));
}

TEST_F(TwoModels, OneIsChosenByItsNameItsFolderOrAPartOfItsName) {
  const std::vector paths = {made.Save()};
  for (const char* wanted : {"detector", "/models/det", "det", "tect"}) {
    const Analysis analysis(paths, {.model = wanted});
    ASSERT_EQ(analysis.models.size(), 1) << wanted;
    EXPECT_EQ(analysis.models[0].name, "detector");
    EXPECT_EQ(analysis.budget.wall_ns, 20e6);
    ASSERT_EQ(analysis.ops.size(), 1);
    EXPECT_EQ(analysis.ops[0].main().type(), "pool2d");
  }
  EXPECT_THAT(ErrorFrom([&] { Analysis(paths, {.model = "ec"}); }), HasSubstr("more than one"));
  EXPECT_THAT(ErrorFrom([&] { Analysis(paths, {.model = "x"}); }), AllOf(HasSubstr("none"), HasSubstr("\"detector\"")));
}

TEST_F(TwoModels, WhatIfChangesEachByItsOwnOpsAndLeavesTheCallersTime) {
  const View view = Predict(made.Analyse(), {.speedups = {{"conv2d", 3}}});
  const auto fact = [&](const char* key) {
    return std::get<double>(std::ranges::find(view.facts, key, &Fact::key)->cell.value);
  };
  EXPECT_DOUBLE_EQ(fact("measured_wall_us"), 230e6);
  EXPECT_DOUBLE_EQ(fact("predicted_wall_us"), 110e6);
  EXPECT_DOUBLE_EQ(fact("predicted_p50_us"), 3e6);
  EXPECT_DOUBLE_EQ(std::get<double>(view.tables.at(0).rows.at(1).at(3).value), 20e6);
}

// Two models, called by three asyncio tasks at a time.
TEST(Models, AreReadFromAStoredServiceWhoseTasksOverlap) {
  const Analysis analysis(std::vector{SourcePath("tests/data/timelines/v1_service.timeline")});
  ASSERT_EQ(analysis.models.size(), 2);
  EXPECT_EQ(analysis.models[0].name, "inference program");
  EXPECT_EQ(analysis.models[0].sizes.size(), 3);
  EXPECT_EQ(analysis.models[1].all.count, 6);
  EXPECT_EQ(analysis.usage.minor_faults() + analysis.usage.major_faults(), 43);
  // The requests took 20 ms between them, on one thread.
  EXPECT_NEAR(analysis.budget.wall_ns, 9.23e6, 1e4);
  EXPECT_NEAR(analysis.budget.input_ranges.at("request"), 6.82e6, 1e4);
  EXPECT_DOUBLE_EQ(analysis.budget[Part::kOps],
                   analysis.models[0].part(Part::kOps) + analysis.models[1].part(Part::kOps));
}

TEST(Models, OfOneNameAreToldApartByTheirPaths) {
  std::vector<ModelTimes> models = {{"infer", "/a/det/infer/m.json"}, {"infer", "/a/rec/infer/m.json"}, {"x", "/x/m"}};
  NameApart(models);
  EXPECT_EQ(models[0].name, "infer (det/infer)");
  EXPECT_EQ(models[1].name, "infer (rec/infer)");
  EXPECT_EQ(models[2].name, "x");
}

// Each size takes a microsecond an element.
void RunSizes(MadeUpTimeline& made, const std::vector<int64_t>& sizes, int steps) {
  for (const int64_t size : sizes) {
    made.SwitchToModel("reader", "/reader/m.json");
    const int conv = made.Node("conv2d");
    made.plan.mutable_values(conv)->add_shape(size);
    made.plan.add_feeds(conv);
    made.Steps(steps, [&] { made.Op(conv, size * kUs); });
  }
}

TEST(Models, AStepIsJudgedAgainstThoseOfItsSize) {
  MadeUpTimeline made;
  RunSizes(made, {100'000, 1000}, 30);
  const Analysis* analysis = &made.Analyse();
  ASSERT_EQ(analysis->models[0].sizes.size(), 2);
  EXPECT_EQ(analysis->models[0].sizes[1].ns_per_element, 1000);
  EXPECT_EQ(analysis->models[0].tail.count, 0);
  EXPECT_THAT(ReportAsText(*analysis, "summary"), AllOf(HasSubstr("[100000]"), Not(HasSubstr("steady"))));

  made.Steps(1, [&] { made.Op(0, 6 * kMs); });
  analysis = &made.Analyse();
  EXPECT_EQ(analysis->models[0].slowest.excess_ns(), 5e6);
  EXPECT_THAT(ReportAsText(*analysis, "summary"), HasSubstr("5.00 ms more than the median of its like, 5.00 ms of"));
}

void WaitForCpu(MadeUpTimeline& made, uint64_t ns) { made.Range(profiler::kCpuWaitName, ns, proto::EventName::DETAIL); }

// Three ops of a millisecond each. The first also waits so long in every step.
void RunWaiting(MadeUpTimeline& made, uint64_t wait_ns) {
  const std::array nodes = {made.Node("a"), made.Node("b"), made.Node("c")};
  made.Steps(30, [&] {
    for (const int node : nodes) {
      made.Op(node, [&] {
        made.Wait(1 * kMs);
        if (node == 0 && wait_ns > 0) WaitForCpu(made, wait_ns);
      });
    }
  });
}

TEST(Delays, WaitingForACpuIsNoOpsTime) {
  MadeUpTimeline quiet;
  MadeUpTimeline busy;
  RunWaiting(quiet, 0);
  RunWaiting(busy, 6 * kMs);
  const Analysis& analysis = busy.Analyse();
  EXPECT_EQ(analysis.budget[Part::kWaitingForCpu], 180e6);
  EXPECT_EQ(analysis.budget[Part::kOps], 90e6);
  EXPECT_EQ(analysis.ops[0].ns, 30e6);
  EXPECT_EQ(analysis.events.steps.steady().unhindered_p50_ns, 3e6);
  const Diff diff = Compare(quiet.Analyse(), analysis);
  EXPECT_EQ(diff.after_ns, diff.before_ns);
  EXPECT_THAT(AsText(DiffView(diff)), AllOf(HasSubstr("No significant change"), HasSubstr("66.7% after")));
}

TEST(Delays, ARunningOpIsNotCountedWhileItMayTurnOutToHaveWaited) {
  MadeUpTimeline made;
  made.SwitchToModel("det", "/det");
  const int node = made.Node("a");
  const auto metrics = [&] { return Collect([&](TextSink sink) { WritePrometheus(made.Analyse(), sink); }); };
  made.Steps(1, [&] { made.Op(node, 1 * kMs); });
  made.Steps(1, [&] {
    made.Op(node, [&] {
      // A wait is recorded only once it is over, so this scrape cannot tell it from the op's work.
      made.Wait(6 * kMs);
      EXPECT_THAT(metrics(), HasSubstr("part=\"ops\"} 0.001000"));
    });
  });
  EXPECT_THAT(metrics(), HasSubstr("part=\"ops\"} 0.007000"));
}

TEST(Delays, ContentionIsPutDownToItsCause) {
  MadeUpTimeline made;
  RunWaiting(made, 6 * kMs);
  const auto subject = [&](uint64_t cpu_ns, uint64_t throttled_ns) {
    made.totals.mutable_usage()->set_cpu_ns(cpu_ns);
    made.totals.mutable_usage()->set_throttled_ns(throttled_ns);
    const Finding first = Diagnose(made.Analyse()).at(0);
    EXPECT_EQ(first.kind, "cpu_contention");
    EXPECT_EQ(first.at_stake_ns, 180e6);
    return first.subject;
  };
  EXPECT_EQ(subject(90 * kMs, 0), "other processes");
  EXPECT_EQ(subject(530 * kMs, 0), "its own threads");
  EXPECT_EQ(subject(90 * kMs, 150 * kMs), "CPU quota");
}

TEST(Delays, ALongTailIsFoundUnlessItWaitedForACpu) {
  for (const bool waits : {false, true}) {
    MadeUpTimeline made;
    const int rnn = made.Node("rnn");
    made.Steps(95, [&] { made.Op(rnn, 1 * kMs); });
    made.Steps(5, [&] {
      made.Op(rnn, [&] {
        made.Wait(1 * kMs);
        waits ? WaitForCpu(made, 20 * kMs) : made.Wait(20 * kMs);
      });
    });
    Findings findings;
    FindDelays(made.Analyse(), findings);
    ASSERT_EQ(findings.size(), 1);
    EXPECT_EQ(findings[0].kind, waits ? "cpu_contention" : "long_tail");
    EXPECT_EQ(findings[0].at_stake_ns, 100e6);
    if (waits) continue;
    EXPECT_THAT(findings[0].evidence, AllOf(HasSubstr("5 of the 100"), HasSubstr("extra time was in rnn")));
  }
}

}  // namespace models_test
}  // namespace scull::core
