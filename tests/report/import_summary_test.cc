// The summary of another profiler's file, held to that profiler's own figures. make_traces.py records both.
#include <fmt/core.h>
#include <zlib.h>

#include <filesystem>
#include <numeric>
#include <random>

#include "platform/os/file.h"
#include "platform/text.h"
#include "report/analysis/findings.h"
#include "report/node_source.h"
#include "report/report.h"
#include "tests/report/made_up_timeline.h"
#include "tests/support/reports.h"

namespace scull::core {
namespace import_summary_test {

using testing::HasSubstr;
using testing::Not;

struct Figures {
  double calls = 0;
  double ns = 0;
  double flops = 0;
};

std::string TracePath(const std::string& name) { return SourcePath("tests/data/traces/" + name); }

std::map<std::string, Figures> TheirFigures(const std::string& name) {
  std::map<std::string, Figures> figures;
  for (const std::string& line : Split(ReadFile(TracePath(name + ".tsv")), '\n')) {
    const std::vector<std::string> cells = Split(line, '\t');
    figures[cells.at(0)] = {std::stod(cells.at(1)), 1e3 * std::stod(cells.at(2)), std::stod(cells.at(3))};
  }
  return figures;
}

std::map<std::string, Figures> OpsByType(const Analysis& analysis) {
  std::map<std::string, Figures> figures;
  for (const OpGroup& group : analysis.ops) {
    if (group.main().is_range()) continue;
    Figures& sum = figures[group.main().type()];
    sum = {sum.calls + static_cast<double>(group.calls), sum.ns + group.ns, sum.flops + group.flops};
  }
  return figures;
}

// One with no kind, if there is none.
Finding FindingOf(const Analysis& analysis, const std::string& kind) {
  const Findings findings = Diagnose(analysis);
  const auto found = std::ranges::find(findings, kind, &Finding::kind);
  return found != findings.end() ? *found : Finding();
}

// Events of process 1, with times in microseconds.
class MadeUpTrace {
 public:
  MadeUpTrace& Add(std::string_view category, std::string_view name, int thread, int start_us, int us,
                   std::string_view arguments = "", int process = 1) {
    events_.push_back(fmt::format(
        R"({{"ph": "X", "cat": "{}", "name": "{}", "pid": {}, "tid": {}, "ts": {}, "dur": {}, "args": {{{}}}}})",
        category, name, process, thread, start_us, us, arguments));
    return *this;
  }

  MadeUpTrace& Step(int start_us, int us) {
    return Add("user_annotation", "ProfilerStep#1", 1, start_us, us, R"("External id": 1)");
  }

  // The launch takes a microsecond.
  MadeUpTrace& Kernel(std::string_view name, int launch_us, int start_us, int us, int stream = 7) {
    const std::string arguments = fmt::format(R"("correlation": {}, "stream": {})", events_.size(), stream);
    Add("cuda_runtime", "cudaLaunchKernel", 1, launch_us, 1, arguments);
    return Add("kernel", name, stream, start_us, us, arguments, 0);
  }

  MadeUpTrace& NameProcess(int process, std::string_view name) {
    events_.push_back(
        fmt::format(R"({{"ph": "M", "name": "process_name", "pid": {}, "args": {{"name": "{}"}}}})", process, name));
    return *this;
  }

  const Analysis& Analyse() {
    analysis_ = std::make_unique<Analysis>(std::vector{folder_.Write("trace", "[" + Join(events_, ",") + "]")});
    return *analysis_;
  }

 private:
  TemporaryFolder folder_;
  std::vector<std::string> events_;
  std::unique_ptr<Analysis> analysis_;
};

TEST(PyTorchTraces, GiveItsOwnTimesWithAndWithoutStacks) {
  for (const std::string name : {"torch_stacks", "torch_no_steps"}) {
    SCOPED_TRACE(name);
    const Analysis analysis(std::vector{TracePath(name + ".json.gz")});
    std::map<std::string, Figures> theirs = TheirFigures(name);
    const Finding wait = FindingOf(analysis, "input_wait");
    EXPECT_NEAR(wait.at_stake_ns, theirs.extract("DataLoader").mapped().ns, 10);
    EXPECT_THAT(wait.remedy, HasSubstr("num_workers"));

    std::map<std::string, Figures> ours = OpsByType(analysis);
    EXPECT_GT(theirs.size(), 20);
    for (const auto& [type, figures] : theirs) EXPECT_NEAR(ours[type].ns, figures.ns, 10) << type;
    double ops_ns = 0;
    for (const auto& [type, figures] : ours) ops_ns += figures.ns;
    EXPECT_DOUBLE_EQ(analysis.budget[Part::kOps], ops_ns);
  }
}

TEST(PyTorchTraces, GiveItsFlopsToTheOpsThatDoTheWork) {
  const Analysis analysis(std::vector{TracePath("torch_stacks.json.gz")});
  std::map<std::string, Figures> theirs = TheirFigures("torch_stacks");
  std::map<std::string, Figures> ours = OpsByType(analysis);
  EXPECT_EQ(ours["aten::addmm"].flops, theirs["aten::addmm"].flops);
  EXPECT_EQ(ours["aten::mm"].flops, theirs["aten::mm"].flops);
  EXPECT_EQ(ours["aten::mkldnn_convolution"].flops, theirs["aten::conv2d"].flops);
  EXPECT_EQ(ours["aten::convolution"].flops, 0);
  EXPECT_EQ(ours["aten::convolution_backward"].flops, theirs["aten::conv2d"].flops) << "the images need no gradient";
}

TEST(PyTorchTraces, WithStacksExplainTheirTimeAndNameTheModules) {
  const Analysis analysis(std::vector{TracePath("torch_stacks.json.gz")});
  EXPECT_EQ(analysis.events.steps.count(), 2);
  EXPECT_LT(analysis.budget[Part::kUnexplained], 0.01 * analysis.budget.wall_ns);
  std::map<std::string, std::string> sources;
  for (const OpGroup& group : analysis.ops) {
    if (group.main().planned.node != nullptr) sources[group.main().type()] = SourceOf(group.main().planned);
  }
  EXPECT_THAT(sources["aten::mkldnn_convolution"],
              HasSubstr("of [2,3,32,32] [16,3,3,3] [16], in /Sequential_0/Conv2d_0/, called from make_traces.py"));
  EXPECT_THAT(sources["aten::convolution_backward"], HasSubstr("in /Sequential_0/Conv2d_0/"));
  EXPECT_THAT(sources["aten::mm"], HasSubstr("in /Sequential_0/Linear_0/"));

  EXPECT_THAT(RowNames(analysis.events.merged), testing::Contains(HasSubstr("nn.Module: Conv2d_0")));
  double own_ns = 0;
  for (const OpGroup& group : analysis.ops) own_ns += group.ns;
  EXPECT_LE(own_ns, analysis.budget.wall_ns) << "Python's calls must not count the ops' time again";
}

TEST(PyTorchTraces, CountTheFlopsOfGroupedDilatedAndTransposedConvolutions) {
  const auto flops_of = [](std::string_view shapes, std::string_view arguments) {
    MadeUpTrace trace;
    trace.Add(
        "cpu_op", "aten::convolution", 1, 0, 10,
        fmt::format(R"("External id": 1, "Input Dims": [{}], "Concrete Inputs": ["", "", "", {}])", shapes, arguments));
    return trace.Analyse().ops.at(0).flops;
  };
  EXPECT_EQ(flops_of("[2, 8, 10, 20], [6, 4, 3, 3]", R"("[2, 1]", "[1, 0]", "[2, 2]", "False", "[0, 0]", "2")"),
            2 * (2 * 6 * 4 * 16) * (4 * 3 * 3));
  EXPECT_EQ(flops_of("[1, 8, 10], [8, 5, 4]", R"("[2]", "[1]", "[1]", "True", "[0]", "1")"), 2 * (8 * 10) * (5 * 4));
  EXPECT_EQ(flops_of("[1, 8, 10], [8, 8, 4]", R"("[0]", "[1]", "[1]", "False", "[0]", "1")"), 0) << "a stride of 0";
  EXPECT_EQ(flops_of("[1, 8, 10], [8, 8, 4]", R"("", "", "", "", "", "")"), 0) << "no arguments";
}

TEST(PaddleTraces, GiveItsOverviewInBothFormats) {
  for (const std::string name : {"paddle2_eager", "paddle2_static", "paddle3_eager", "paddle3_static"}) {
    std::map<std::string, Figures> theirs = TheirFigures(name);
    for (const char* format : {".json.gz", ".pb.gz"}) {
      SCOPED_TRACE(name + format);
      const Analysis analysis(std::vector{TracePath(name + format)});
      EXPECT_EQ(analysis.events.steps.count(), theirs["ProfileStep"].calls);
      EXPECT_NEAR(analysis.events.steps.steady().total_ns, theirs["ProfileStep"].ns, 10);
      EXPECT_NEAR(analysis.budget[Part::kOps], theirs["Operator"].ns, 100);
      double loader_ns = 0;
      for (const auto& [range, times] : analysis.budget.input_wait.ranges) loader_ns += times.is_loader ? times.ns : 0;
      EXPECT_NEAR(loader_ns, theirs["Dataloader"].ns, 10);
      EXPECT_EQ(FindingOf(analysis, "input_wait").subject, loader_ns > 0 ? "_DataLoaderIterSingleProcess" : "");
    }
  }
}

TEST(OnnxRuntimeTraces, HaveRunsForStepsAndTypesForClasses) {
  const Analysis analysis(std::vector{TracePath("onnxruntime.json.gz")});
  EXPECT_EQ(analysis.events.steps.of(profiler::StepKind::kCold).count, 1);
  EXPECT_EQ(analysis.events.steps.steady().count, 4);
  std::map<std::string, Figures> ours = OpsByType(analysis);
  const std::map<std::string, Figures> theirs = TheirFigures("onnxruntime");
  EXPECT_EQ(ours.size(), theirs.size());
  double ops_ns = 0;
  for (const auto& [type, figures] : theirs) {
    EXPECT_EQ(std::tie(ours[type].calls, ours[type].ns, ours[type].flops),
              std::tie(figures.calls, figures.ns, figures.flops))
        << type;
    ops_ns += figures.ns;
  }
  EXPECT_EQ(analysis.budget[Part::kOps], ops_ns);
  EXPECT_GT(analysis.budget[Part::kCompiling], 0);
  EXPECT_EQ(std::ranges::count_if(analysis.ops, [](const OpGroup& group) { return !group.main().is_range(); }), 4);
  ASSERT_EQ(analysis.models.at(0).sizes.size(), 2);
  EXPECT_EQ(ElementsFed(*analysis.models[0].sizes[1].largest), 8 * 3 * 32 * 32);
}

TEST(TensorFlowTraces, HaveAStepForEachRunAndGpuTimesForOps) {
  MadeUpTrace trace;
  trace.NameProcess(1, "/job:localhost/replica:0/task:0/device:GPU:0 Compute");
  trace.NameProcess(2, "/device:GPU:0/stream:all Compute");
  for (const int start : {1000, 2000}) {
    trace.Add("Op", "NoOp", 0, start, 10, R"("name": "_SOURCE", "op": "NoOp")");
    trace.Add("Op", "MatMul", 0, start + 10, 30, R"("name": "a/MatMul", "op": "MatMul")");
    trace.Add("Op", "MatMul", 1, start + 20, 30, R"("name": "b/MatMul", "op": "MatMul")");
    trace.Add("Op", "MatMul", 0, start + 30, 100, R"("name": "a/MatMul", "op": "MatMul")", 2);
    trace.Add("Op", "MatMul", 0, start + 130, 870, R"("name": "b/MatMul", "op": "MatMul")", 2);
  }
  const Analysis& analysis = trace.Analyse();
  EXPECT_EQ(analysis.events.steps.count(), 2);
  EXPECT_EQ(analysis.budget[Part::kOps], 100 * kUs);
  EXPECT_EQ(analysis.budget[Part::kWaitingForGpu], 1900 * kUs);
  EXPECT_EQ(LabelOf(analysis.ops.at(0).main()), "MatMul -> b/MatMul");
  EXPECT_EQ(analysis.ops.at(0).ns, 1740 * kUs);
  EXPECT_EQ(analysis.ops.at(1).ns, 200 * kUs);
}

TEST(TensorFlowTraces, WaitForTheirInputInAnOp) {
  MadeUpTrace trace;
  trace.Add("Op", "IteratorGetNext", 0, 0, 700, R"("name": "IteratorGetNext", "op": "IteratorGetNext")");
  trace.Add("Op", "Mul", 1, 0, 100, R"("name": "a", "op": "Mul")");
  trace.Add("Op", "Mul", 1, 700, 100, R"("name": "b", "op": "Mul")");
  const Finding wait = FindingOf(trace.Analyse(), "input_wait");
  EXPECT_EQ(wait.at_stake_ns, 600 * kUs);
  EXPECT_THAT(wait.remedy, HasSubstr("prefetch"));
}

TEST(ForeignBudget, CountsAnExchangeOnlyWhileNothingElseRuns) {
  MadeUpTrace trace;
  trace.Step(0, 1000).Add("cpu_op", "aten::mm", 1, 0, 200).Add("cpu_op", "aten::mm", 2, 100, 200);
  trace.Add("user_annotation", "gloo:all_reduce", 3, 150, 750).Add("user_annotation", "gloo:all_reduce", 4, 500, 450);
  trace.Add("cpu_op", "aten::mm", 1, 0, 1000, "", /*process=*/2);
  const Analysis& analysis = trace.Analyse();
  EXPECT_EQ(analysis.budget[Part::kOps], 300 * kUs);
  EXPECT_EQ(analysis.budget[Part::kUnexplained], 50 * kUs);
  const Finding finding = FindingOf(analysis, "communication");
  EXPECT_EQ(finding.at_stake_ns, 650 * kUs);
  EXPECT_THAT(finding.evidence, HasSubstr("2 calls of gloo:all_reduce"));
}

TEST(ForeignBudget, CountsAGpusExchangeOnlyWhileItRunsNothingElse) {
  MadeUpTrace trace;
  trace.Step(0, 1000).Kernel("gemm", 1, 10, 600).Kernel("ncclDevKernel_AllReduce_Sum_f32(int)", 3, 410, 500, 20);
  const Finding finding = FindingOf(trace.Analyse(), "communication");
  EXPECT_EQ(finding.at_stake_ns, 300 * kUs);
  EXPECT_EQ(finding.subject, "ncclDevKernel_AllReduce_Sum_f32");
}

TEST(ForeignBudget, ALoaderCostsNothingWhileTheGpuWorksOrOnAThreadOfItsOwn) {
  constexpr std::string_view kLoader = "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__";
  MadeUpTrace trace;
  trace.Step(0, 1000).Kernel("gemm", 1, 10, 600).Add("user_annotation", kLoader, 2, 0, 1000);
  EXPECT_EQ(FindingOf(trace.Analyse(), "input_wait").kind, "");
  trace.Add("user_annotation", kLoader, 1, 110, 800);
  const Finding wait = FindingOf(trace.Analyse(), "input_wait");
  EXPECT_EQ(wait.at_stake_ns, 300 * kUs);
  EXPECT_THAT(wait.remedy, HasSubstr("more workers"));
}

TEST(ForeignOps, KeepTheirTimesWhateverTheirArgumentsHold) {
  for (const char* arguments :
       {R"("Input Dims": 3, "Input type": {"a": 1}, "Concrete Inputs": [[1], null])",
        R"("Input Dims": [[[1, 2], [3]], ["x", -4, 1e300], [4000000000000, 4000000000000]], "Input type": ["ÿ"])",
        R"("Input Dims": [[4000000000000, 4000000000000], [1, 4000000000000]], "flops": -1, "node_index": 1e17)",
        R"("input_type_shape": [1, {}, {"float": 2}], "input_shapes": {"X": [[1], 2], "Y": 3}, "op_name": [])"}) {
    MadeUpTrace trace;
    const Analysis& analysis = trace.Add("cpu_op", "aten::mm", 1, 0, 10, arguments).Analyse();
    EXPECT_EQ(analysis.budget[Part::kOps], 10 * kUs) << arguments;
    EXPECT_GE(analysis.ops.at(0).flops, 0) << arguments;
  }
}

TEST(ForeignSummaries, AddUpWhateverNumbersATraceHolds) {
  constexpr std::array kNumbers = {"0", "-1", "7", "0.5", "1e17", "-2e15", "4294967296", "[]", "[0, 3]", "\"x\""};
  const TemporaryFolder folder;
  std::mt19937 engine(1);
  for (const char* name : {"torch_stacks.json.gz", "onnxruntime.json.gz", "paddle3_static.json.gz"}) {
    const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(TracePath(name).c_str(), "rb"), gzclose);
    std::string whole(size_t{1} << 20, '\0');
    whole.resize(gzread(file.get(), whole.data(), whole.size()));
    for (int round = 0; round < 20; ++round) {
      std::string text = whole;
      for (int change = 0; change < 200; ++change) {
        const size_t end = text.find_first_of(",]", engine() % text.size());
        const size_t start = end == std::string::npos ? end : text.find_last_not_of("0123456789.", end - 1) + 1;
        if (start < end && text[start - 1] != '"')
          text.replace(start, end - start, kNumbers[engine() % kNumbers.size()]);
      }
      const Analysis analysis(std::vector{folder.Write("changed", text)});
      const Budget& budget = analysis.budget;
      EXPECT_THAT(budget.parts, testing::Each(testing::Ge(0)));
      EXPECT_NEAR(std::accumulate(budget.parts.begin(), budget.parts.end(), 0.0), budget.wall_ns,
                  1e-9 * budget.wall_ns);
      EXPECT_LE(budget.input_wait.ns, budget.wall_ns);
      for (const char* view : {"summary", "ops"})
        EXPECT_THAT(ReportAsText(analysis, view), Not(testing::ContainsRegex("\\b(nan|inf)\\b"))) << name << round;
    }
  }
}

TEST(ForeignSummaries, AddUpAndAdviseNothingThatNeedsScullsOwnTimeline) {
  std::vector<std::string> folders = {TracePath("")};
  if (HasSharedFolder()) folders.insert(folders.end(), {SharedPath("traces"), SharedPath("profiles")});
  int read = 0;
  for (const std::string& folder : folders) {
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
      const std::string name = entry.path().filename();
      if (name.ends_with(".tsv") || name.ends_with(".py") || name.find(".txt") != std::string::npos) continue;
      SCOPED_TRACE(name);
      const Analysis analysis(std::vector{entry.path().string()});
      const Budget& budget = analysis.budget;
      EXPECT_EQ(std::accumulate(budget.parts.begin(), budget.parts.end(), 0.0), budget.wall_ns);
      EXPECT_TRUE(analysis.plans.empty());
      for (const char* view : {"summary", "ops", "gpu"}) {
        EXPECT_THAT(
            ReportAsText(analysis, view),
            Not(testing::ContainsRegex("whatif|--(device|state|threads|model|passes)|added by scull|block -1")));
      }
      ++read;
    }
  }
  EXPECT_GE(read, 11);
}

TEST(SharedTraces, GiveTheirProducersFigures) {
  if (!HasSharedFolder()) GTEST_SKIP() << "../shared is absent";
  const auto analyse = [](const std::string& name) { return Analysis(std::vector{SharedPath(name)}); };
  // These shares are those of Operator in the overviews beside them.
  for (const auto& [name, share] : {std::pair("v2_6_train", 0.3264), std::pair("v3_3_train", 0.2752)}) {
    for (const char* format : {".json", ".pb"}) {
      const Analysis paddle = analyse(fmt::format("profiles/{}{}", name, format));
      EXPECT_NEAR(paddle.budget[Part::kOps] / paddle.events.steps.steady().total_ns, share, 0.0001) << name << format;
    }
  }

  const Analysis gloo = analyse("traces/kineto_cpu_only.pt.trace.json.gz");
  EXPECT_EQ(Diagnose(gloo).at(0).kind, "communication");
  EXPECT_GT(Diagnose(gloo).at(0).at_stake_ns, 1074798e3) << "what one of its two threads took";

  const Analysis onnx = analyse("traces/ort_resnet_gemmini.json");
  EXPECT_EQ(onnx.events.steps.count(), 1);
  EXPECT_EQ(OpsByType(onnx)["QLinearConv_nhwc"].calls, 53) << "the convolutions of ResNet-50";

  const Analysis tensorflow = analyse("traces/tf_timeline_gpu.json");
  EXPECT_EQ(tensorflow.events.steps.count(), 1);
  double gpu_ns = 0;
  for (const OpTime& op : tensorflow.op_times) gpu_ns += op.gpu_ns;
  EXPECT_EQ(gpu_ns, 698 * kUs) << "the sum of its stream:all";
}

}  // namespace import_summary_test
}  // namespace scull::core
