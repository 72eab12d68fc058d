// Replays programs whose answers real Paddle gave: the project's own, and other people's if they lie beside the tree.
#include <filesystem>

#include "framework/io/model_files.h"
#include "framework/io/npz.h"
#include "framework/io/parameters.h"
#include "framework/io/program_file.h"
#include "framework/resolve.h"
#include "tests/simulated_gpu/simulated_gpu.h"
#include "tests/support/files.h"
#include "tests/support/test_program.h"

namespace scull::core {
namespace {

struct Case {
  std::string name;
  std::string model;
  std::string folder;  // Has feed.npz and expect.npz, and perhaps gradients.npz.
  bool stacked;        // Whether expect.npz has an axis for the steps.
  double tolerance;
  bool runs_on_gpu;
};

void PrintTo(const Case& replayed, std::ostream* out) { *out << replayed.name; }

std::vector<Case> Cases() {
  std::vector<Case> cases;
  for (const std::string version : {"1.8", "2.6"}) {
    for (const std::string name : {"arithmetic", "convolutions", "image_network", "resampling", "training"}) {
      const std::string folder = SourcePath(fmt::format("tests/data/paddle-{}/{}", version, name));
      cases.push_back({name + version[0], folder, folder, true, 1e-5, name == "training"});
    }
  }
  for (const std::string name : {"fluid_fc", "mlp", "conv_mean"}) {
    cases.push_back({name, SharedPath("cases/" + name), SharedPath("cases/" + name), true, 1e-3, name != "conv_mean"});
  }
  for (const std::string name : {"fit_a_line_2018", "fit_a_line_v1_7", "mobilenet_gesture", "ocr_cls_mobile_v2",
                                 "ocr_cls_other_size", "ocr_det_v3"}) {
    const std::string model = name == "ocr_cls_other_size" ? "ocr_cls_mobile_v2" : name;
    cases.push_back(
        {name, SharedPath("models/" + model), SharedPath("cases/" + name), false, 1e-3, name.starts_with("fit")});
  }
  return cases;
}

std::shared_ptr<const Program> Load(const std::string& path) {
  auto program = std::make_shared<Program>(ReadProgram(path));
  ResolveOpsOrFail(*program, program->StampedRelease(), Builtins());
  return program;
}

void Replay(const Case& replayed, const std::string& answers, const Backend& backend, ExecutorOptions options) {
  const ProgramFiles files = FindPrograms(replayed.model);
  Request request{.program = Load(files.main)};
  Scope scope;
  std::vector<Tensor> results;
  if (!files.startup.empty()) {
    Executor(Builtins(), scope).Run({.program = Load(files.startup)}, {}, results);
  } else if (const std::string parameters = FindParameters(*request.program); !parameters.empty()) {
    LoadParameters(*request.program, parameters, scope);
  }
  const std::vector<NamedTensor> feeds = ReadNpz(replayed.folder + "/feed.npz");
  const std::vector<NamedTensor> expected = ReadNpz(replayed.folder + "/" + answers);
  std::vector<TensorView> views;
  for (const NamedTensor& feed : feeds) {
    request.feeds.push_back(feed.name);
    views.push_back(feed.tensor.view());
  }
  for (const NamedTensor& answer : expected) request.fetches.push_back(answer.name);

  const bool stacked = replayed.stacked && answers == "expect.npz";
  const int64_t steps = stacked ? expected[0].tensor.shape()[0] : 1;
  options.device = backend.device;
  Executor executor(*backend.registry, scope, options);
  std::vector<Array> history(expected.size());
  for (int64_t step = 0; step < steps; ++step) {
    executor.Run(request, views, results);
    for (size_t i = 0; i < results.size(); ++i) {
      const Array result = Array::From(results[i]);
      if (step == 0) history[i] = {stacked ? Shape{steps} : Shape{}, {}, result.dtype};
      for (int axis = 0; step == 0 && axis < result.shape.rank(); ++axis)
        history[i].shape.push_back(result.shape[axis]);
      history[i].values.insert(history[i].values.end(), result.values.begin(), result.values.end());
    }
  }
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_TRUE(Agrees(history[i], Array::From(expected[i].tensor), replayed.tolerance)) << expected[i].name;
  }
}

class PaddlesAnswers : public testing::TestWithParam<Case> {
 protected:
  void SetUp() override {
    if (GetParam().folder.starts_with(SharedPath("")) && !HasSharedFolder()) GTEST_SKIP() << "../shared is absent";
  }

  static void Check(const Backend& backend, int threads, Scheduling scheduling = Scheduling::kByCost) {
    for (const char* passes : {"all", "none"}) {
      SCOPED_TRACE(fmt::format("passes={} threads={}", passes, threads));
      const ExecutorOptions options{.threads = threads, .passes = PassSet::Parse(passes), .scheduling = scheduling};
      Replay(GetParam(), "expect.npz", backend, options);
      if (std::filesystem::exists(GetParam().folder + "/gradients.npz"))
        Replay(GetParam(), "gradients.npz", backend, options);
    }
  }
};

class PaddlesAnswersOnGpu : public PaddlesAnswers {};

TEST_P(PaddlesAnswers, OnTheCpu) {
  Check(CpuBackend(), 1);
  Check(CpuBackend(), 2);
  Check(CpuBackend(), 3, Scheduling::kParallel);
}

TEST_P(PaddlesAnswersOnGpu, Simulated) { Check(SimulatedGpu(), 1); }

TEST_P(PaddlesAnswersOnGpu, Real) {
  std::string why_not;
  const std::optional<Backend> gpu = RealGpu(why_not);
  if (!gpu) GTEST_SKIP() << "no GPU";
  Check(*gpu, 1);
}

std::vector<Case> GpuCases() {
  std::vector<Case> cases = Cases();
  std::erase_if(cases, [](const Case& replayed) { return !replayed.runs_on_gpu; });
  return cases;
}

std::string CaseName(const testing::TestParamInfo<Case>& info) { return info.param.name; }

INSTANTIATE_TEST_SUITE_P(Stored, PaddlesAnswers, testing::ValuesIn(Cases()), CaseName);
INSTANTIATE_TEST_SUITE_P(Stored, PaddlesAnswersOnGpu, testing::ValuesIn(GpuCases()), CaseName);

}  // namespace
}  // namespace scull::core
