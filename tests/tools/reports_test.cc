#include <set>

#include "report/analysis/layers.h"
#include "report/analysis/memory_use.h"
#include "tests/support/reports.h"
#include "tests/tools/cli.h"

namespace scull::core {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

TEST_F(Cli, EachViewOfARealRunHasWhatTheExecutorKnew) {
  ASSERT_EQ(Run("run image --shape=x:1,3,16,16 --steps=5 --profile=t"), 0) << err_;
  for (const auto& [view, pattern] :
       {std::pair("summary", "cold +1 .*steady +4 .*unexplained.*loading the model.*packing weights"),
        {"ops", "depthwise on .*conv2d.*\\{data_format=NCHW, dilations=\\[1,1\\], groups=1.*fuse_convolution"},
        {"instructions", "<= op\\(x\\[1,3,16,16\\].*n-sample=4"},
        {"memory", "3072 .* feed +x +float32\\[1,3,16,16\\]"},
        {"path", "Parallelism between ops: 1\\."}}) {
    ASSERT_EQ(Run(fmt::format("report t --view={}", view)), 0) << err_;
    EXPECT_THAT(out_, ContainsRegex(pattern));
    ASSERT_EQ(Run(fmt::format("report t --view={} --format=csv", view)), 0) << err_;
    EXPECT_THAT(out_, testing::StartsWith("table,"));
  }
  EXPECT_EQ(Run("whatif t --threads=4 --speedup=conv2d:2 --format=json"), 0) << err_;
  EXPECT_THAT(out_, HasSubstr("\"predicted_p50_us\": "));
  EXPECT_EQ(Run("whatif t --speedup=lstm:2"), 1);
  EXPECT_THAT(err_, HasSubstr("t: no step of this profile is a \"lstm\""));
}

TEST_F(Cli, EveryGradientRollsUpToItsForwardOpThoughThatIsFused) {
  ASSERT_EQ(Run("run spirals --profile=t"), 0) << err_;
  const Analysis analysis(std::vector{folder_ / "t"});
  double unclaimed_ns = 0;
  for (const OpGroup& group : analysis.ops) unclaimed_ns += group.main().type().ends_with("_grad") ? group.ns : 0;
  std::vector<std::string> names;
  for (const Layer& layer : RollUpGradients(analysis.ops)) {
    unclaimed_ns -= layer.backward_ns;
    names.push_back(layer.forward->main().name->text());
  }
  EXPECT_EQ(unclaimed_ns, 0);
  EXPECT_THAT(names, testing::Contains("mul+elementwise_add+relu").Times(2));
}

TEST_F(Cli, TheTemporariesAliveAtOnceNeverExceedTheArena) {
  for (const char* model : {"image --shape=x:2,3,200,200", "spirals --feed=spirals/points.npz"}) {
    ASSERT_EQ(Run(fmt::format("run {} --threads=1 --profile=t", model)), 0) << err_;
    const Analysis analysis(std::vector{folder_ / "t"});
    const MemoryUse use = HighestMemoryUse(analysis).value();
    uint64_t in_arena = 0;
    uint64_t all = 0;
    for (const proto::Plan::Buffer& buffer : use.plan->buffers()) {
      const uint64_t bytes = IsAliveAt(buffer, use.peak_node) ? buffer.bytes() : 0;
      all += bytes;
      in_arena += buffer.kind() == buffer.TEMPORARY || buffer.kind() == buffer.CONSTANT ? bytes : 0;
    }
    EXPECT_EQ(all, use.peak_bytes());
    EXPECT_THAT(in_arena, AllOf(testing::Le(use.plan->arena_bytes()), testing::Gt(use.plan->arena_bytes() / 2)));
  }
}

TEST_F(Cli, ANewShapeAddsOnlyItsSizesAndReadsAsAWholePlan) {
  for (const int rows : {2, 3, 50}) WriteBatch(fmt::format("batches/{}.npz", rows), rows, 0);
  ASSERT_EQ(Run("run spirals --threads=1 --feed=batches --steps=3 --profile=three"), 0) << err_;
  ASSERT_EQ(Run("run spirals --threads=1 --feed=batches/50.npz --profile=one"), 0) << err_;
  EXPECT_LT(std::filesystem::file_size(folder_ / "three"), 2 * std::filesystem::file_size(folder_ / "one"));
  const auto described = [&](const char* name) {
    const proto::Plan plan = profiler::Timeline(folder_ / name).plans().rbegin()->second;
    std::multiset<std::string> parts;
    const auto add = [&](const auto& list) {
      for (const auto& part : list) parts.insert(part.ShortDebugString());
    };
    for (const proto::Plan::Node& node : plan.nodes()) {
      for (const auto* values : {&node.inputs(), &node.outputs()}) {
        for (const uint32_t value : *values) parts.insert(plan.values(static_cast<int>(value)).ShortDebugString());
      }
    }
    add(plan.nodes());
    add(plan.edges());
    add(plan.buffers());
    return parts;
  };
  EXPECT_THAT(described("three"), testing::ContainerEq(described("one")));
}

TEST_F(Cli, BenchListsTheStepsAndLeavesNoFile) {
  const TemporaryFolder temporary;
  ASSERT_EQ(Run("bench spirals --steps=25", "TMPDIR=" + temporary / ""), 0) << err_;
  EXPECT_THAT(out_, AllOf(HasSubstr("<sgd> : "), HasSubstr("(n-sample=25)"), HasSubstr("A step takes ")));
  EXPECT_THAT(temporary.List(), testing::IsEmpty());
}

TEST_F(Cli, BenchWritesItsResultsThoughNobodyReadsTheListing) {
  const std::string command =
      fmt::format("cd '{}' && stdbuf -o0 '{}' bench spirals --steps=5 --out=o.npz | true", folder_ / "", SCULL_BINARY);
  ASSERT_EQ(std::system(command.c_str()), 0);
  EXPECT_THAT(ReadArrays("o.npz"), Not(testing::IsEmpty()));
}

TEST_F(Cli, DiffFailsOnlyWhenAskedTo) {
  ASSERT_EQ(Run("run image --shape=x:1,3,8,8 --threads=1 --steps=20 --profile=small"), 0) << err_;
  ASSERT_EQ(Run("run image --shape=x:16,3,16,16 --threads=1 --steps=20 --profile=large"), 0) << err_;
  EXPECT_EQ(Run("diff small large"), 0);
  EXPECT_THAT(out_, HasSubstr("feeds went from \"[1,3,8,8]\" to \"[16,3,16,16]\""));
  EXPECT_EQ(Run("diff small large --fail_above=50 --format=json"), 1);
  EXPECT_THAT(out_, HasSubstr("\"significant\": true"));
  EXPECT_EQ(Run("diff large small --fail_above=50%"), 0);
  EXPECT_EQ(Run("diff small small --fail_above=0"), 0);
}

TEST_F(Cli, TimelineTakesTheFlagsOfPaddlesScript) {
  ASSERT_EQ(Run("run spirals --profile=t"), 0) << err_;
  ASSERT_EQ(Run("export t --to=paddle --out=p"), 0) << err_;
  ASSERT_EQ(Run("timeline --profile_path trainer=t,ps=p --timeline_path=trace"), 0) << err_;
  EXPECT_THAT(ReadFile(folder_ / "trace"), HasSubstr(R"("args": {"name": "ps"})"));
  EXPECT_EQ(RowNamed(ReportOf(folder_ / "trace"), "sgd").calls, 12);
}

TEST_F(Cli, AScheduleAndARingKeepTheTotalsOfTheStepsChosen) {
  ASSERT_EQ(Run("run spirals --threads=1 --steps=105 --profile=t --skip_steps=5 --record_steps=3 --period_steps=10 "
                "--ring_mib=0"),
            0)
      << err_;
  const EventsReport report = ReportOf(folder_ / "t");
  EXPECT_EQ(RowNamed(report, "sgd").calls, 30 * 6);
  EXPECT_EQ(report.health.recorded, 0);
  EXPECT_THAT(out_, Not(HasSubstr("nan")));
  ASSERT_EQ(Run("run spirals --steps=3 --profile=t --slow_step_ms=0.00001"), 0) << err_;
  EXPECT_EQ(Run("report t.slow1"), 0) << err_;
}

TEST_F(Cli, CountsSubnormalWeightsOnlyIfTheyAreKept) {
  std::string startup = ReadFile(folder_ / "spirals/startup.pbtxt");
  const std::string zero = "name: \"value\" type: FLOAT f: 0.0 }";
  folder_.Write("spirals/startup.pbtxt",
                startup.replace(startup.find(zero), zero.size(), "name: \"value\" type: FLOAT f: 1e-40 }"));
  ASSERT_EQ(Run("run spirals --profile=t --keep_subnormals"), 0) << err_;
  EXPECT_THAT(out_, ContainsRegex("hold [0-9]+ subnormal number"));
  ASSERT_EQ(Run("run spirals --profile=t"), 0) << err_;
  EXPECT_THAT(out_, Not(HasSubstr("subnormal")));
}

}  // namespace
}  // namespace scull::core
