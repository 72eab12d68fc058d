#include "tests/tools/cli.h"

#include "tests/support/reports.h"

namespace scull::core {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

TEST_F(Cli, TrainsAndWritesItsResults) {
  ASSERT_EQ(
      Run("run spirals --feed spirals/points.npz --steps=300 --fetch=loss,b3 --out=new/last.npz --history=all.npz"), 0)
      << err_;
  const std::vector<NamedTensor> last = ReadNpz(folder_ / "new/last.npz");
  const Array losses = Array::From(ReadNpz(folder_ / "all.npz").at(0).tensor);
  ASSERT_EQ(losses.shape, Shape{300});
  EXPECT_EQ(last.at(1).name, "b3");
  EXPECT_EQ(Array::From(last[0].tensor).values[0], losses.values.back());
  EXPECT_LT(losses.values.back(), losses.values.front() / 10);
}

TEST_F(Cli, TheOfflineReportIsTheLiveOne) {
  ASSERT_EQ(Run("run spirals --passes=none --tracer_option=OpDetail --sorted_key=max --profile=t --threads=2"), 0)
      << err_;
  const std::string live = out_;
  EXPECT_THAT(err_, HasSubstr("seeded random values"));
  for (const std::string op : {"mul", "relu", "mean", "Scale LossGrad", "mul_grad", "sgd"}) {
    for (const char* phase : {"prepare_data", "infer_shape", "compute"})
      EXPECT_THAT(live, HasSubstr(fmt::format("\n  {}/{} ", op, phase)));
  }
  EXPECT_THAT(live, AllOf(ContainsRegex("\nsgd +6 "), HasSubstr("\neager_deletion "), HasSubstr("\nFetch "),
                          HasSubstr("\nFastThreadedSSAGraphExecutorPrepare "), HasSubstr("\nthread0::")));
  ASSERT_EQ(Run("report t"), 0);
  const std::string summary = out_;
  ASSERT_EQ(Run("report t --view=events"), 0);
  EXPECT_EQ(summary + out_, live);
  ASSERT_EQ(Run("report t --format=json"), 0);
  EXPECT_THAT(out_, HasSubstr(R"({"name": "sgd/compute", "depth": 1, "calls": 6, )"));
  ASSERT_EQ(Run("export t --to=chrome --out=trace.json"), 0);
  EXPECT_THAT(ReadFile(folder_ / "trace.json"), HasSubstr("ProfilerStep#0"));
}

TEST_F(Cli, TakesEachFormOfFeed) {
  WriteNpy("x.npy", {{1, 2}, {0.5, 1}, DataType::kFloat64});
  WriteNpy("y.npy", Ints({1, 1}, {2}));
  ASSERT_EQ(Run("run spirals --feed=point=x.npy,label=y.npy --fetch=point"), 0) << err_;
  EXPECT_EQ(out_, "point  float32[1, 2]  0.5 1\n");
  EXPECT_THAT(err_, HasSubstr("\"point\" is float64, and is converted to float32"));

  WriteBatch("batches/a.npz", 1, 0);
  WriteBatch("batches/b.NPZ", 1, 2);
  ASSERT_EQ(Run("run spirals --feed=batches --steps=3 --fetch=label --history=all.npz"), 0) << err_;
  EXPECT_THAT(Array::From(ReadNpz(folder_ / "all.npz").at(0).tensor).values, testing::ElementsAre(0, 2, 0));

  ASSERT_EQ(Run("run image --shape=x:2,3,4,5"), 0) << err_;
  EXPECT_THAT(out_, HasSubstr("float32[2, 2, 8, 10]"));
}

TEST_F(Cli, InspectsInEachFormat) {
  for (const auto& [format, part] : {std::pair("text", "x  float32[-1, 3, -1, -1]"),
                                     {"json", R"("batch_norm": 3)"},
                                     {"dot", "op0 -> op1 [label=\"x\"]"},
                                     {"pbtxt", "type: \"conv2d_transpose\""}}) {
    ASSERT_EQ(Run(fmt::format("inspect image --format={}", format)), 0) << err_;
    EXPECT_THAT(out_, HasSubstr(part));
  }
  folder_.Write("as_text", out_);
  EXPECT_EQ(Run("run as_text --params=image/inference.pdiparams --feed=image/feed.npz"), 0) << err_;
}

TEST_F(Cli, InspectListsATypeOrRankThatAnOpRefuses) {
  for (const auto& [tensor, listed] : {std::pair("FP32 dims: [-1, -1, -1]", "Unsupported: none"),
                                       {"FP32 dims: [-1, -1, 3]", "Unsupported: none"},
                                       {"INT32 dims: [-1, -1]", "Unsupported:\n.*inverse.*does not take int32"}}) {
    folder_.Write("invert.pbtxt", std::string(R"(blocks { idx: 0 parent_idx: -1
      ops { type: "inverse" inputs { parameter: "Input" arguments: "x" } outputs { parameter: "Output" arguments: "y" } }
      vars { name: "x" type { type: LOD_TENSOR lod_tensor { tensor { data_type: )") +
                                      tensor + " } } } } }");
    ASSERT_EQ(Run("inspect invert.pbtxt"), 0) << err_;
    EXPECT_THAT(out_, ContainsRegex(listed));
  }
}

TEST_F(Cli, InspectCountsFlopsWithoutParameterFiles) {
  std::filesystem::remove(folder_ / "image/inference.pdiparams");
  ASSERT_EQ(Run("inspect image --shape=x:1,3,4,4 --format=json"), 0) << err_;
  // Two for each weight at each of 16 positions, in a 3x3, a depthwise 3x3 and a 1x1 convolution.
  EXPECT_THAT(out_, AllOf(HasSubstr(fmt::format(R"("conv2d": {},)", 2 * 16 * (270 + 90 + 100))),
                          HasSubstr(R"("flops_uncounted_ops": 0)"), HasSubstr(R"("parameter_bytes": 2728)")));
  ASSERT_EQ(Run("inspect image"), 0) << err_;
  EXPECT_THAT(out_,
              AllOf(ContainsRegex("FLOPs: unknown; .*--shape=x:"), HasSubstr("conv2d_0.w_0  float32[10, 3, 3, 3]")));
  EXPECT_EQ(Run("inspect image --shape='x:1,3,4,4;z:1'"), 1);
  EXPECT_THAT(err_, HasSubstr("has no input called \"z\""));
}

TEST_F(Cli, BadInputExitsWith1AndLeavesEverythingAsItWas) {
  folder_.Write("cut.pdmodel", ReadFile(folder_ / "image/inference.pdmodel").substr(0, 500));
  folder_.Write("cut.npz", ReadFile(folder_ / "image/feed.npz").substr(0, 100));
  folder_.Write("old", "an older file");
  WriteNpy("wide.npy", Random({1, 4, 2, 2}));
  WriteNpy("flat.npy", Random({3}));
  const std::vector<std::string> before = folder_.List();
  for (const auto& [arguments, message] : std::vector<std::pair<std::string, std::string>>{
           {"absent", "absent: cannot be read: No such file"},
           {"cut.pdmodel", "cut.pdmodel: starts as a Paddle program but is truncated"},
           {"image/feed.npz", "not a Paddle program"},
           {"image", "give them with --shape=x:"},
           {"image --shape=x:9999,3,9999,9999", "out of memory"},
           {"image --feed=cut.npz", "cut.npz: starts as a .npz file but is truncated"},
           {"image --feed=spirals/points.npz", "has no input called \"label\"; its inputs are \"x\""},
           {"image --feed=x=flat.npy", "the feed \"x\" is float32[3] but the program declares float32[-1, 3, -1, -1]"},
           {"image --feed=x=wide.npy", "op 1 (conv2d): Input has 4 channels but Filter is for 3"},
           {"image --params=cut.npz", "cut.npz, variable \"batch_norm_0.b_0\""},
           {"spirals --fetch=nothing", "has no variable called \"nothing\""},
           {"spirals/main.pbtxt", "run its startup program (--startup)"},
           {"spirals --precision=int8", "int8 is for inference, and this program trains"},
           {"image --tuning=flat.npy", "flat.npy: is damaged, or is no tuning"},
           {"spirals --device=gpu:99", "cannot use GPU 99: "},
           {"spirals --steps=999999999999 --history=old/below", "old/below: cannot be written"}}) {
    EXPECT_EQ(Run("run --out=out.npz --profile=old " + arguments), 1) << arguments;
    EXPECT_THAT(err_, AllOf(HasSubstr("error: "), HasSubstr(message)));
    EXPECT_EQ(out_, "");
    EXPECT_EQ(folder_.List(), before) << arguments;
    EXPECT_EQ(ReadFile(folder_ / "old"), "an older file") << arguments;
  }
}

TEST_F(Cli, AFailureInALaterStepLeavesAWholeTimelineAndTheHistoryButNoResult) {
  WriteBatch("batches/a.npz", 2, 0);
  WriteBatch("batches/b.npz", 3, 7);
  EXPECT_EQ(Run("run spirals --feed=batches --steps=2 --out=out.npz --history=all.npz --profile=t"), 1);
  EXPECT_THAT(err_, AllOf(HasSubstr("label 0 is 7"), HasSubstr("the feed was batches/b.npz")));
  EXPECT_THAT(folder_.List(), testing::ElementsAre("all.npz", "batches", "image", "spirals", "t"));
  EXPECT_EQ(ReadArrays("all.npz").at("loss").shape, Shape{1});
  EXPECT_TRUE(ReportOf(folder_ / "t").health.complete);
}

TEST_F(Cli, AFullDiskCutsTheTimelineAndNotTheRun) {
  EXPECT_EQ(Run("run spirals --steps=20000 --profile=t --out=out.npz", "ulimit -f 64;"), 0) << err_;
  EXPECT_THAT(err_, HasSubstr("the timeline is cut short"));
  EXPECT_EQ(ReadNpz(folder_ / "out.npz").size(), 1);
}

TEST_F(Cli, ATimelineKeepsToItsLimitAndItsTotalsStayExact) {
  ASSERT_EQ(Run("run spirals --steps=30000 --threads=1 --profile=t", "SCULL_MAX_TIMELINE_MIB=1"), 0) << err_;
  EXPECT_THAT(out_, HasSubstr("SCULL_MAX_TIMELINE_MIB"));
  EXPECT_LT(std::filesystem::file_size(folder_ / "t"), 1 << 20);
  const EventsReport report = ReportOf(folder_ / "t");
  EXPECT_EQ(report.steps.steady().count, 29'999);
  EXPECT_EQ(RowNamed(report, "mean").calls, 30'000);
  EXPECT_GT(report.health.recorded, 10'000);
}

TEST_F(Cli, ABadCommandLineExitsWith2) {
  for (const char* arguments : {"",
                                "walk",
                                "run",
                                "run a b",
                                "run spirals --stepz=1",
                                "run spirals --steps=x",
                                "run spirals --steps=0",
                                "run spirals --threads=-1",
                                "run spirals --device=tpu",
                                "run spirals --passes=fast",
                                "run spirals --state=x",
                                "run spirals --shape=3",
                                "run spirals --view=events",
                                "run spirals --out",
                                "run spirals --out=a --profile=a",
                                "run image --shape=x:1,3,2,2 --out=image/inference.pdiparams",
                                "report t --format=xml",
                                "export t --out=t",
                                "export t --to=paddle",
                                "export t --step_range=3:1",
                                "report t --view=all",
                                "diff t",
                                "diff a b --fail_above=x",
                                "whatif t --threads=0",
                                "whatif t --speedup=mul",
                                "timeline t",
                                "bench spirals --save=s",
                                "run spirals --save_every=5",
                                "run spirals --overwrite",
                                "run spirals --save=",
                                "run spirals --save=s --save_every=-1",
                                "run spirals --period_steps=5",
                                "run spirals --ring_mib=-1"}) {
    EXPECT_EQ(Run(arguments), 2) << arguments;
    EXPECT_NE(err_, "");
  }
  for (const std::string command : {"run", "bench", "report", "diff", "whatif", "export", "timeline", "inspect"}) {
    EXPECT_EQ(Run(command + " --help"), 0);
    EXPECT_THAT(out_, HasSubstr("usage: scull " + command));
  }
}

TEST_F(Cli, NamesAllUnsupportedOpsOfARealModel) {
  if (!HasSharedFolder()) GTEST_SKIP() << "../shared is absent";
  EXPECT_EQ(Run("run " + SharedPath("models/custom_op_gap")), 1);
  EXPECT_THAT(err_, ContainsRegex("\n  gap \\(1 use"));
}

}  // namespace
}  // namespace scull::core
