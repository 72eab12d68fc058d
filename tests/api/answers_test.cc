// Replays programs whose answers real Paddle gave: the project's own, and other people's if they lie beside the tree.
#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <random>

#include "tests/simulated_gpu/simulated_gpu.h"
#include "tests/support/files.h"
#include "tests/support/stored_model.h"
#include "tests/support/test_program.h"

namespace scull::core {
namespace {

struct Case {
  std::string name;
  std::string model;
  std::string folder;  // Has feed.npz and expect.npz, and perhaps gradients.npz.
  bool stacked;        // Whether expect.npz has an axis for the steps.
  double tolerance;
};

void PrintTo(const Case& replayed, std::ostream* out) { *out << replayed.name; }

std::vector<Case> Cases() {
  std::vector<Case> cases;
  for (const std::string version : {"1.8", "2.6"}) {
    for (const std::string name : {"arithmetic", "convolutions", "image_network", "resampling", "training"}) {
      const std::string folder = SourcePath(fmt::format("tests/data/paddle-{}/{}", version, name));
      cases.push_back({name + version[0], folder, folder, true, 1e-5});
    }
  }
  const std::string transformer = SourcePath("tests/data/paddle-2.6/transformer");
  cases.push_back({"transformer", transformer, transformer, true, 1e-5});
  for (const std::string name : {"conv_mean", "embed_cnn", "fluid_fc", "fluid_lenet", "mlp", "stn_gru"}) {
    cases.push_back({name, SharedPath("cases/" + name), SharedPath("cases/" + name), true, 1e-3});
  }
  for (const std::string name :
       {"blazeface_v2_1", "fit_a_line_2018", "fit_a_line_v1_7", "humanseg_v2_lite", "lstm_rumor", "mobilenet_gesture",
        "mtcnn_pnet", "ocr_cls_mobile_v2", "ocr_cls_other_size", "ocr_det_v3", "ocr_rec_crnn_en"}) {
    const std::string model = name == "ocr_cls_other_size" ? "ocr_cls_mobile_v2" : name;
    cases.push_back({name, SharedPath("models/" + model), SharedPath("cases/" + name), false, 1e-3});
  }
  return cases;
}

// Rows of label, score and box. Scores tie, so they may come in any order, and one in a hundred may have no match.
testing::AssertionResult DetectionsAgree(const Array& got, const Array& expected, double tolerance) {
  if (got.shape != expected.shape) return Agrees(got, expected, tolerance);
  const int64_t rows = got.shape[0];
  const double box_error = tolerance * std::ranges::max(expected.values);
  std::vector<bool> taken(rows);
  const auto match = [&](int64_t ours, int64_t theirs) {
    for (int64_t column = 0; column < 6; ++column) {
      const double error = std::abs(got[{ours, column}] - expected[{theirs, column}]);
      if (!(error <= (column < 2 ? tolerance : box_error))) return false;
    }
    return true;
  };
  for (int64_t theirs = 0; theirs < rows; ++theirs) {
    int64_t ours = 0;
    while (ours < rows && (taken[ours] || !match(ours, theirs))) ++ours;
    if (ours < rows) taken[ours] = true;
  }
  const int64_t unmatched = std::count(taken.begin(), taken.end(), false);
  if (unmatched * 100 <= rows) return testing::AssertionSuccess();
  return testing::AssertionFailure() << unmatched << " of " << rows << " detections have no match";
}

void Replay(const Case& replayed, const std::string& answers, const Backend& backend, ExecutorOptions options) {
  StoredModel model(replayed.model, replayed.folder, answers);
  const std::vector<NamedTensor>& expected = model.expected;
  std::vector<Tensor> results;
  const bool stacked = replayed.stacked && answers == "expect.npz";
  const int64_t steps = stacked ? expected[0].tensor.shape()[0] : 1;
  options.device = backend.device;
  Executor executor(*backend.registry, model.scope, options);
  std::vector<Array> history(expected.size());
  for (int64_t step = 0; step < steps; ++step) {
    executor.Run(model.request, model.views, results);
    for (size_t i = 0; i < results.size(); ++i) {
      const Array result = Array::From(results[i]);
      if (step == 0) history[i] = {stacked ? Shape{steps} : Shape{}, {}, result.dtype};
      for (int axis = 0; step == 0 && axis < result.shape.rank(); ++axis)
        history[i].shape.push_back(result.shape[axis]);
      history[i].values.insert(history[i].values.end(), result.values.begin(), result.values.end());
    }
  }
  for (size_t i = 0; i < expected.size(); ++i) {
    const auto agrees = replayed.name.starts_with("blazeface") && i == 0 ? DetectionsAgree : Agrees;
    EXPECT_TRUE(agrees(history[i], Array::From(expected[i].tensor), replayed.tolerance)) << expected[i].name;
  }
}

// Sanitizers slow the kernels down many times over, and one step on several threads shows them all that they can see.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool kIsSanitized = true;
#else
constexpr bool kIsSanitized = false;
#endif

class PaddlesAnswers : public testing::TestWithParam<Case> {
 protected:
  void SetUp() override {
    if (GetParam().folder.starts_with(SharedPath("")) && !HasSharedFolder()) GTEST_SKIP() << "../shared is absent";
  }

  static void Check(const Backend& backend, int threads, Scheduling scheduling = Scheduling::kByCost) {
    for (const char* passes : {"all", "none"}) {
      SCOPED_TRACE(fmt::format("passes={} threads={}", passes, threads));
      const ExecutorOptions options{.threads = threads, .passes = PassSet::Parse(passes), .scheduling = scheduling};
      const bool has_first_step = std::filesystem::exists(GetParam().folder + "/gradients.npz");
      if (has_first_step) Replay(GetParam(), "gradients.npz", backend, options);
      if (!has_first_step || !kIsSanitized) Replay(GetParam(), "expect.npz", backend, options);
    }
  }
};

class PaddlesAnswersOnGpu : public PaddlesAnswers {};

TEST_P(PaddlesAnswers, OnTheCpu) {
  Check(CpuBackend(), 3, Scheduling::kParallel);
  if (kIsSanitized) return;
  Check(CpuBackend(), 1);
  Check(CpuBackend(), 2);
}

TEST_P(PaddlesAnswersOnGpu, Simulated) {
  if (kIsSanitized && !GetParam().stacked) GTEST_SKIP() << "too slow under a sanitizer";
  const SimulatedGpuOptions options;
  Check(SimulatedGpu(options), 1);
  // Only a step that needs nothing of the host is replayed.
  if (GetParam().stacked && GetParam().folder.starts_with(SharedPath("")) && !kIsSanitized) {
    EXPECT_GT(options.counts->replays, 0);
  }
}

TEST_P(PaddlesAnswersOnGpu, Real) {
  std::string why_not;
  const std::optional<Backend> gpu = RealGpu(why_not);
  if (!gpu) GTEST_SKIP() << "no GPU";
  Check(*gpu, 1);
}

// A GPU's dropout draws other numbers than the CPU's.
std::vector<Case> CasesWithoutDropout() {
  std::vector<Case> cases = Cases();
  std::erase_if(cases, [](const Case& replayed) { return replayed.name == "transformer"; });
  return cases;
}

std::string CaseName(const testing::TestParamInfo<Case>& info) { return info.param.name; }

INSTANTIATE_TEST_SUITE_P(Stored, PaddlesAnswers, testing::ValuesIn(Cases()), CaseName);
INSTANTIATE_TEST_SUITE_P(Stored, PaddlesAnswersOnGpu, testing::ValuesIn(CasesWithoutDropout()), CaseName);

TEST(SharedCases, AreAllReplayed) {
  if (!HasSharedFolder()) GTEST_SKIP() << "../shared is absent";
  const std::vector<Case> cases = Cases();
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(SharedPath("cases"))) {
    if (!entry.is_directory()) continue;
    EXPECT_EQ(std::ranges::count(cases, entry.path().filename().string(), &Case::name), 1) << entry.path();
  }
}

// The losses of a few steps, and the last one's gradient of the first weights. The program leaves the update to its
// trainer, so this updates the last bias.
std::vector<Array> TrainCtrDnn(const std::string& suffix) {
  const std::string folder = SharedPath("models/train_ctr_dnn/");
  Scope scope;
  const std::mt19937_64 engine(1);  // The startup program has no seed of its own.
  scope.Set(kRandomEngineName, {{DataType::kUint8, {sizeof(engine)}}, &engine});
  Executor executor(Builtins(), scope);
  std::vector<Tensor> results;
  executor.Run({.program = LoadProgram(folder + "startup_program" + suffix)}, {}, results);

  const Request request{.program = LoadProgram(folder + "main_program" + suffix),
                        .feeds = {"cvm_input", "label_ctr", "ins_weight"},
                        .fetches = {"loss_ctr", "fc_0.w_0@GRAD", "fc_5.b_0@GRAD"}};
  const std::array feeds = {Random({4, 3672}).ToTensor(), Array{{4, 1}, {0, 1, 1, 1}}.ToTensor(),
                            Random({4, 1}, 0, 0.5, 1).ToTensor()};
  const std::array views = {feeds[0].view(), feeds[1].view(), feeds[2].view()};
  Array losses{{5}};
  for (double& loss : losses.values) {
    executor.Run(request, views, results);
    loss = *results[0].data<float>();
    const float bias = *scope.Get("fc_5.b_0").data<float>() - *results[2].data<float>();
    scope.Set("fc_5.b_0", {results[2].type(), &bias});
  }
  return {losses, Array::From(results[1])};
}

TEST(SharedCases, CtrDnnTrainsAlikeFromItsBinaryAndTextForms) {
  if (!HasSharedFolder()) GTEST_SKIP() << "../shared is absent";
  const std::vector<Array> binary = TrainCtrDnn("");
  const std::vector<Array> text = TrainCtrDnn(".pbtxt");
  EXPECT_LT(binary[0].values.back(), binary[0].values.front());
  EXPECT_TRUE(Agrees(text[0], binary[0], 0));
  EXPECT_TRUE(Agrees(text[1], binary[1], 0));
}

}  // namespace
}  // namespace scull::core
