#include <numeric>

#include "platform/profiler/well_known.h"
#include "report/analysis/findings.h"
#include "report/report.h"
#include "tests/report/made_up_timeline.h"

namespace scull::core {
namespace {

using namespace profiler;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using Name = proto::EventName;
using PlanNode = proto::Plan::Node;

TEST(Budget, PutsEachMomentInOnePart) {
  MadeUpTimeline made;
  const int conv = made.Node("conv2d");
  const int fetch = made.Node("Fetch", {conv});
  made.plan.mutable_nodes(fetch)->set_role(PlanNode::TRANSFER);
  made.Wait(1 * kUs);
  made.Steps(
      1,
      [&] {
        made.Event(kPrepareName, Name::RANGE, [&] {
          made.Range(kCompileName, 20 * kUs, Name::DETAIL);
          made.Range(kDescribeName, 30 * kUs, Name::DETAIL);
        });
        made.Wait(2 * kUs);
        made.Op(conv, [&] {
          made.Event(kPrepareDataName, Name::RANGE, [&] { made.Range(kPackName, 40 * kUs, Name::DETAIL); });
          made.Range("compute", 50 * kUs);
        });
        made.Wait(60 * kUs);
        made.Op(fetch, 70 * kUs);
      },
      StepKind::kCold);
  made.Range("mine", 80 * kUs);
  made.Wait(90 * kUs);
  made.totals.set_paused_ns(90 * kUs);

  const Budget& budget = made.Analyse().budget;
  for (const auto& [part, us] : {std::pair(Part::kOutsideSteps, 1),
                                 {Part::kDispatch, 2},
                                 {Part::kCompiling, 20},
                                 {Part::kProfiler, 30},
                                 {Part::kPacking, 40},
                                 {Part::kOps, 50},
                                 {Part::kUnexplained, 60},
                                 {Part::kTransfers, 70},
                                 {Part::kRanges, 80},
                                 {Part::kPaused, 90}}) {
    EXPECT_EQ(budget[part], us * 1e3) << kPartTexts[static_cast<size_t>(part)].key;
  }
  EXPECT_EQ(budget.wall_ns, 443e3);
}

TEST(Budget, StillAddsUpWhenEventsSeemToCostMoreThanTheyTook) {
  MadeUpTimeline made;
  const int relu = made.Node("relu");
  made.recording.set_event_cost_ns(500);
  made.Steps(10, [&] { made.Op(relu, 100); });
  const Budget& budget = made.Analyse().budget;
  EXPECT_THAT(budget.parts, testing::Each(testing::Ge(0)));
  EXPECT_DOUBLE_EQ(std::accumulate(budget.parts.begin(), budget.parts.end(), 0.0), 1000);
}

TEST(Steps, HavePercentilesByKindAndAreCorrectedForTheProfilersWork) {
  MadeUpTimeline made;
  const int relu = made.Node("relu");
  made.recording.set_event_cost_ns(100);
  made.Steps(
      1, [&] { made.Op(relu, 9 * kMs); }, StepKind::kCold);
  uint64_t us = 0;
  made.Steps(200, [&] {
    made.Op(relu, [&] {
      made.Range(kInferShapeName, 2 * kUs);
      made.Wait(++us * kUs);
    });
  });
  const Analysis& analysis = made.Analyse();
  const StepGroup& steady = analysis.events.steps.steady();
  EXPECT_THAT((std::array{steady.p50_ns, steady.p99_ns, steady.max_ns, steady.corrected_p50_ns}),
              ElementsAre(103e3, 201e3, 202e3, 101e3 - 300));
  EXPECT_EQ(analysis.events.steps.of(StepKind::kCold).total_ns, 9e6);
  EXPECT_EQ(analysis.ops.at(0).main().median_ns(), 100e3) << "the cold call is left out";
}

TEST(Summary, NamesTheOpThatMadeOneStepSlow) {
  MadeUpTimeline made;
  const int first = made.Node("first");
  const int second = made.Node("second");
  int step = 0;
  made.Steps(50, [&] {
    made.Op(first, 10 * kUs);
    made.Op(second, ++step == 20 ? 105 * kUs : 5 * kUs);
  });
  EXPECT_THAT(ReportAsText(made.Analyse(), "summary"),
              HasSubstr("100 us more than the median, 100 us of it in second -> v1"));
}

// A healthy program of four like ops, each at half the roofline, into which a test plants one fault.
class Faults : public testing::Test {
 protected:
  Faults() {
    for (const char* name : {"a", "b", "c", "d"}) {
      PlanNode& node = *made_.plan.mutable_nodes(made_.Node(name));
      node.set_flops(50 * kMs);
      node.set_bytes(1000);
    }
  }

  void RunOps(uint64_t last_ns = kMs) {
    for (int node = 0; node < 4; ++node) made_.LoopOp(node, node == 3 ? last_ns : kMs);
  }
  PlanNode& last() { return *made_.plan.mutable_nodes(3); }

  // "kind subject milliseconds" of each.
  std::vector<std::string> Found() {
    std::vector<std::string> found;
    for (const Finding& finding : Diagnose(made_.Analyse())) {
      EXPECT_FALSE(finding.evidence.empty() || finding.remedy.empty());
      found.push_back(fmt::format("{} {} {:.0f}", finding.kind, finding.subject, finding.at_stake_ns / 1e6));
    }
    return found;
  }

  MadeUpTimeline made_;
};

TEST_F(Faults, None) {
  made_.plan.set_threads(2);
  made_.Steps(
      1, [&] { RunOps(30 * kMs); }, StepKind::kCold);
  made_.Steps(99, [&] { RunOps(); });
  EXPECT_THAT(Found(), ElementsAre());
  EXPECT_THAT(ReportAsText(made_.Analyse(), "summary"), HasSubstr("No findings"));
}

TEST_F(Faults, ColdStart) {
  made_.Steps(
      1,
      [&] {
        made_.Range(kCompileName, 30 * kMs, Name::DETAIL);
        RunOps();
      },
      StepKind::kCold);
  EXPECT_THAT(Found(), ElementsAre("cold_start first step 30"));
  EXPECT_THAT(ReportAsText(made_.Analyse(), "summary"),
              AllOf(HasSubstr("1. cold_start: 30.0 ms at stake"), HasSubstr("No step was steady")));
}

TEST_F(Faults, AGpuThatTakesLongerToStartThanToWork) {
  made_.Range("cudaMalloc", 3850 * kMs, Name::GPU_API);
  made_.Event("cudaLaunchKernel", Name::GPU_API, [&] { made_.Launch("kernel", 430 * kMs); });
  made_.Range("cudaDeviceSynchronize", 500 * kMs, Name::GPU_API);
  EXPECT_THAT(Found(), ElementsAre("cold_start cudaMalloc 3850"));
}

TEST_F(Faults, ShapeChurn) {
  made_.Steps(
      10,
      [&] {
        made_.Range(kBindName, 2 * kMs, Name::DETAIL);
        RunOps();
      },
      StepKind::kNewShape);
  EXPECT_THAT(Found(), ElementsAre("shape_churn input shapes 20"));
}

TEST_F(Faults, DominantOp) {
  last().set_flops(500 * kMs);
  made_.Steps(10, [&] { RunOps(10 * kMs); });
  EXPECT_THAT(Found(), ElementsAre("dominant_op d 90"));
}

TEST_F(Faults, UnderTheRooflineAndSoNotMerelyDominant) {
  made_.Steps(10, [&] { RunOps(20 * kMs); });
  EXPECT_THAT(Found(), ElementsAre("under_roofline d 190"));
}

TEST_F(Faults, HostFallbackAndSoNotMerelyAnIdleGpu) {
  made_.plan.set_device("gpu:0");
  last().set_role(PlanNode::HOST_FALLBACK);
  made_.Steps(10, [&] {
    made_.Op(0, [&] { made_.Launch("kernel", kMs); });
    made_.Op(3, 8 * kMs);
  });
  EXPECT_THAT(Found(), ElementsAre("host_fallback d 80"));
  EXPECT_THAT(ReportAsText(made_.Analyse(), "ops"), AllOf(HasSubstr("host fallback"), HasSubstr("CUDA")));
}

TEST_F(Faults, Transfers) {
  last().set_role(PlanNode::TRANSFER);
  made_.Steps(10, [&] { RunOps(); });
  EXPECT_THAT(Found(), ElementsAre("transfers d 10"));
}

TEST_F(Faults, WaitingForAKernelIsNotBlamedOnTheCopyAfterIt) {
  made_.plan.set_device("gpu:0");
  last().set_role(PlanNode::TRANSFER);
  made_.Steps(10, [&] {
    made_.Op(0, [&] { made_.Launch("kernel", 50 * kMs); });
    made_.Op(3, [&] {
      made_.Wait(50 * kMs);
      made_.Launch("copy", kUs, proto::DeviceActivities::Activity::COPY);
    });
  });
  EXPECT_THAT(Found(), ElementsAre("dominant_op a 500"));
}

TEST_F(Faults, LayoutMoves) {
  for (const int node : {2, 3}) made_.plan.mutable_nodes(node)->set_role(PlanNode::LAYOUT);
  made_.Steps(10, [&] { RunOps(2 * kMs); });
  EXPECT_THAT(Found(), ElementsAre("layout_moves d 30"));
}

TEST_F(Faults, InputWait) {
  made_.Wait(1000 * kMs);  // Before the first step, nothing waits.
  for (int step = 0; step < 11; ++step) {
    made_.Range("decode", 30 * kMs);
    made_.Steps(1, [&] { RunOps(); });
  }
  EXPECT_THAT(Found(), ElementsAre("input_wait decode 300"));
}

TEST_F(Faults, IdleThreads) {
  made_.plan.set_threads(8);
  made_.Steps(10, [&] {
    for (int node = 0; node < 4; ++node) made_.Op(node, kMs);
  });
  EXPECT_THAT(Found(), ElementsAre("idle_threads 2 threads 20"));
}

TEST_F(Faults, IdleGpu) {
  made_.plan.set_device("gpu:0");
  made_.Steps(10, [&] {
    for (int node = 0; node < 4; ++node) {
      made_.Op(node, [&] {
        made_.Launch("kernel", 100 * kUs);
        made_.Wait(kMs);
      });
    }
  });
  EXPECT_THAT(Found(), ElementsAre("idle_gpu GPU 35"));
}

TEST_F(Faults, SubnormalWeightsOnlyWhereTheyAreSlow) {
  proto::Plan::Value& weight = *made_.plan.add_values();
  weight.set_persistable(true);
  weight.add_shape(100);
  weight.set_subnormals(50);
  last().add_inputs(4);
  last().set_flops(100 * kMs);
  made_.Steps(10, [&] { RunOps(2 * kMs); });
  made_.recording.set_subnormal_slowdown(1);
  EXPECT_THAT(Found(), ElementsAre());
  EXPECT_THAT(ReportAsText(made_.Analyse(), "summary"), HasSubstr("50 subnormal numbers"));
  made_.recording.set_subnormal_slowdown(100);
  EXPECT_THAT(Found(), ElementsAre("subnormal_weights d 20"));
}

TEST_F(Faults, AtMostThreeWithTheLargestFirst) {
  made_.plan.mutable_nodes(2)->set_role(PlanNode::LAYOUT);
  last().set_role(PlanNode::TRANSFER);
  made_.Steps(
      1, [&] { made_.Range(kCompileName, 11 * kMs, Name::DETAIL); }, StepKind::kCold);
  for (int step = 0; step < 10; ++step) {
    made_.Wait(3 * kMs);
    made_.Steps(1, [&] { RunOps(2 * kMs); });
  }
  EXPECT_THAT(Found(), ElementsAre("input_wait between steps 30", "transfers d 20", "cold_start first step 11"));
}

}  // namespace
}  // namespace scull::core
