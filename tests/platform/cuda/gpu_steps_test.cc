// How whole steps are placed, spread over streams and replayed, on the simulated GPU.
#include "platform/cuda/cuda_device.h"
#include "report/report.h"
#include "tests/simulated_gpu/simulated_gpu.h"
#include "tests/support/files.h"
#include "tests/support/reports.h"
#include "tests/support/test_program.h"

namespace scull::core {
namespace {

using profiler::TracerOption;
using testing::HasSubstr;

class GpuSteps : public testing::Test {
 protected:
  void Unary(const char* type, const std::string& in, const std::string& out, Attributes attrs = {}) {
    program_.Op(type, {{"X", {in}}}, {{"Out", {out}}}, std::move(attrs));
  }
  void Binary(const char* type, const std::string& x, const std::string& y, const std::string& out) {
    program_.Op(type, {{"X", {x}}, {"Y", {y}}}, {{"Out", {out}}});
  }

  // Four products that do not depend on each other, and their sum in "out".
  void AddBranches() {
    program_.Feed("x", Random({3, 5}));
    for (const std::string branch : {"a", "b", "c", "d"}) {
      program_.State("w" + branch, Random({5, 4}, branch[0]));
      Binary("mul", "x", "w" + branch, branch + "1");
      Unary("softmax", branch + "1", branch);
    }
    program_.Op("sum", {{"X", {"a", "b", "c", "d"}}}, {{"Out", {"out"}}});
  }

  Array Step() {
    options_.device = gpu_.device;
    if (!executor_) executor_.emplace(*gpu_.registry, program_.scope, options_);
    return program_.Run(*executor_, {"out"}, Builtins())[0];
  }
  void ExpectTheHostsAnswers(int steps) {
    for (int step = 0; step < steps; ++step) {
      const Array on_gpu = Step();
      ASSERT_TRUE(Agrees(on_gpu, program_.Run({"out"})[0], 1e-5)) << "step " << step;
    }
  }
  int Products(Precision precision) const { return counts_->products[static_cast<int>(precision)]; }
  int Copies(CopyDirection direction) const { return counts_->copies[static_cast<int>(direction)]; }

  std::shared_ptr<SimulatedGpuCounts> counts_ = std::make_shared<SimulatedGpuCounts>();
  Backend gpu_ = SimulatedGpu({.counts = counts_});
  TestProgram program_;
  ExecutorOptions options_{.threads = 1};
  std::optional<Executor> executor_;
};

TEST_F(GpuSteps, BranchesTakeSeveralStreams) {
  AddBranches();
  for (int step = 0; step < 30; ++step) {
    program_.Feed("x", Random({3, 5}, step));
    ExpectTheHostsAnswers(1);
  }
  EXPECT_EQ(counts_->streams.size(), Device::kStreams);
  EXPECT_EQ(counts_->replays, 28);
  EXPECT_EQ(counts_->open_ranges, 0);
}

TEST_F(GpuSteps, AReplayFollowsNewWeightsAndShapes) {
  AddBranches();
  ExpectTheHostsAnswers(4);
  program_.State("wb", Random({5, 4}, 7));
  ExpectTheHostsAnswers(4);
  program_.Feed("x", Random({40, 5}));
  ExpectTheHostsAnswers(4);
  program_.Feed("x", Random({3, 5}));
  const int replays = counts_->replays;
  ExpectTheHostsAnswers(4);
  EXPECT_GT(counts_->replays, replays);
}

TEST_F(GpuSteps, ShapesThatAlternateAreEachCapturedOnce) {
  AddBranches();
  for (int step = 0; step < 30; ++step) {
    program_.Feed("x", Random({1 + step % 3, 5}, step));
    ExpectTheHostsAnswers(1);
  }
  EXPECT_EQ(counts_->captures, 3);
  EXPECT_EQ(counts_->replays, 24);
}

TEST_F(GpuSteps, ABatchTooLargeForCudnnGoesInParts) {
  gpu_ = SimulatedGpu({.most_conv_elements = 200, .counts = counts_});
  program_.Feed("x", Random({5, 3, 5, 5})).State("w", Random({2, 3, 3, 3}, 1));
  program_.Op("conv2d", {{"Input", {"x"}}, {"Filter", {"w"}}}, {{"Output", {"y"}}});
  program_.Op("conv2d_grad", {{"Input", {"x"}}, {"Filter", {"w"}}, {"Output@GRAD", {"y"}}},
              {{"Input@GRAD", {"dx"}}, {"Filter@GRAD", {"dw"}}});
  program_.Op("conv2d", {{"Input", {"dx"}}, {"Filter", {"dw"}}}, {{"Output", {"out"}}});
  ExpectTheHostsAnswers(1);
  program_.Feed("x", Random({1, 3, 9, 9}));
  EXPECT_THAT(ErrorFrom([&] { Step(); }), HasSubstr("cut the image into tiles"));
}

TEST_F(GpuSteps, AReplayFollowsConstantsThatChange) {
  program_.Feed("x", Random({4})).State("w", Random({4}, 1));
  Unary("sin", "w", "on_host");
  Unary("exp", "on_host", "constant");
  Binary("elementwise_add", "x", "constant", "out");
  ExpectTheHostsAnswers(6);
  EXPECT_GT(counts_->replays, 0);
  program_.State("w", Random({4}, 2));
  ExpectTheHostsAnswers(6);
}

TEST_F(GpuSteps, AReplayHasTheSameRows) {
  AddBranches();
  const auto rows_of_steady_steps = [&](const char* passes) {
    executor_.reset();
    options_.passes = PassSet::Parse(passes);
    ExpectTheHostsAnswers(4);
    const EventsReport report = Profile(TracerOption::kOpDetail, [&] { Step(), Step(), Step(); });
    EXPECT_EQ(report.health.gpu_unattributed, 0);
    std::map<std::string, uint64_t> calls;
    for (const std::string& name : RowNames(report.merged)) {
      if (name.find("cu") == std::string::npos && !name.starts_with("replay"))
        calls[name] = RowNamed(report, name).calls;
    }
    for (const char* name : {"mul", "softmax", "sum"})
      EXPECT_GT(RowNamed(report, name).gpu_ns, 0) << name << " with " << passes;
    return calls;
  };
  const auto queued = rows_of_steady_steps("plan_memory");
  EXPECT_EQ(counts_->replays, 0);
  EXPECT_EQ(rows_of_steady_steps("plan_memory,replay_steps"), queued);
  EXPECT_EQ(counts_->replays, 5);
  EXPECT_EQ(queued.at("mul"), 12);
}

TEST_F(GpuSteps, AnOpWithoutAKernelRunsOnTheHost) {
  program_.Feed("x", Random({2, 3}));
  Unary("relu", "x", "a");
  Unary("cumsum", "a", "b");
  Unary("softmax", "b", "out");
  ExpectTheHostsAnswers(4);
  EXPECT_EQ(counts_->replays, 0);
  const EventsReport report = Profile(TracerOption::kOpDetail, [&] { Step(); });
  EXPECT_GT(RowNamed(report, "cumsum/prepare_data/GpuMemcpyAsync:GPU->CPU").gpu_ns, 0);
  EXPECT_EQ(RowNamed(report, "cumsum/compute").gpu_ns, 0);
  EXPECT_GT(RowNamed(report, "softmax/prepare_data/GpuMemcpyAsync:CPU->GPU").gpu_ns, 0);
}

TEST_F(GpuSteps, TheReportNamesAFallback) {
  program_.Feed("x", {{50000}, Random({50000}).values, DataType::kFloat64});
  Unary("argsort", "x", "sorted");
  Unary("cast", "sorted", "out", {{"out_dtype", static_cast<int64_t>(DataType::kFloat32)}});
  Step();
  const TemporaryFolder folder;
  const std::string path = folder / "timeline";
  RecordInto(path, profiler::State::kAll, TracerOption::kDefault, [&] {
    for (int step = 0; step < 10; ++step) Step();
  });
  const Analysis analysis({&path, 1});
  EXPECT_THAT(ReportAsText(analysis, "summary"), testing::ContainsRegex("argsort.*has no GPU kernel"));
  EXPECT_THAT(ReportAsText(analysis, "ops"), testing::ContainsRegex("host fallback.*argsort"));
}

TEST_F(GpuSteps, ShapeArithmeticStaysOnTheHost) {
  program_.Feed("x", Random({2, 3})).Feed("y", Random({6}));
  program_.Op("shape", {{"Input", {"x"}}}, {{"Out", {"sizes"}}});
  program_.Op("reshape2", {{"X", {"y"}}, {"Shape", {"sizes"}}}, {{"Out", {"matrix"}}});
  Unary("softmax", "matrix", "out");
  ExpectTheHostsAnswers(1);
  EXPECT_EQ(Copies(CopyDirection::kToDevice), 1);
  EXPECT_EQ(Copies(CopyDirection::kToHost), 1);
}

TEST_F(GpuSteps, ElementwiseOpsAreOneKernel) {
  program_.Feed("x", Random({2, 3})).Feed("y", Random({3}, 1));
  Binary("elementwise_add", "x", "y", "a");
  Unary("sigmoid", "a", "b");
  Binary("elementwise_sub", "x", "b", "c");
  Binary("elementwise_mul", "c", "c", "d");
  Unary("scale", "d", "out", {{"scale", 3.0}});
  ExpectTheHostsAnswers(4);
  const EventsReport report = Profile(TracerOption::kDefault, [&] { Step(); });
  EXPECT_GT(RowNamed(report, "elementwise_add+sigmoid+elementwise_sub+elementwise_mul+scale").gpu_ns, 0);
}

TEST_F(GpuSteps, Tf32IsOffUnlessAskedFor) {
  AddBranches();
  Step();
  EXPECT_EQ(Products(Precision::kTf32), 0);
  executor_.reset();
  options_.precision = Precision::kTf32;
  Step();
  EXPECT_EQ(Products(Precision::kTf32), 4);
}

TEST_F(GpuSteps, BadDataIsAnErrorInAReplayToo) {
  const auto feed = [&](double id) { program_.Feed("ids", {{1}, {id}, DataType::kInt64}); };
  feed(2);
  program_.State("table", Random({3, 2}))
      .Op("lookup_table_v2", {{"W", {"table"}}, {"Ids", {"ids"}}}, {{"Out", {"out"}}});
  ExpectTheHostsAnswers(4);
  feed(3);
  EXPECT_THAT(ErrorFrom([&] { Step(); }), HasSubstr("lookup_table_v2, id 0 is 3"));
  feed(1);
  ExpectTheHostsAnswers(4);
}

TEST_F(GpuSteps, KeepsOnlySoManyConvolutionPlans) {
  program_.State("w", Random({1, 1, 2, 1})).Op("conv2d", {{"Input", {"x"}}, {"Filter", {"w"}}}, {{"Output", {"out"}}});
  const auto plans_after = [&](int64_t width) {
    program_.Feed("x", Random({1, 1, 2, width}));
    Step();
    return counts_->conv_plans;
  };
  constexpr int kMost = RecentPlans<ConvProblem, ConvPlan>::kMost;
  for (int width = 1; width <= kMost + 1; ++width) plans_after(width);
  EXPECT_EQ(plans_after(2), kMost + 1);
  EXPECT_EQ(plans_after(1), kMost + 2);
}

}  // namespace
}  // namespace scull::core
