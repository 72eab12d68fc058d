// What whole models ask of a GPU, which can be counted without one.
#include <filesystem>
#include <set>

#include "framework/program/io/model_files.h"
#include "platform/cuda/cuda_api.h"
#include "tests/simulated_gpu/simulated_gpu.h"
#include "tests/support/files.h"
#include "tests/support/stored_model.h"

namespace scull::core {
namespace {

struct StepCost {
  std::string name;
  int launches;   // A call to a library counts as one.
  int downloads;  // Each is a round trip, and a step needs one for each fetch.
};

void PrintTo(const StepCost& cost, std::ostream* out) { *out << cost.name; }

std::string TransformerFolder() { return SourcePath("tests/data/paddle-2.6/transformer"); }

using SteadySteps = testing::TestWithParam<StepCost>;

TEST_P(SteadySteps, TakeSoManyLaunchesAndRoundTrips) {
  const std::string& name = GetParam().name;
  const bool is_ours = name == "transformer";
  if (!is_ours && !HasSharedFolder()) GTEST_SKIP() << "../shared is absent";
  const std::string folder = is_ours ? TransformerFolder() : SharedPath("cases/" + name);
  StoredModel model(std::filesystem::exists(SharedPath("models/" + name)) ? SharedPath("models/" + name) : folder,
                    folder);
  const SimulatedGpuOptions options;
  const Backend gpu = SimulatedGpu(options);
  Executor executor(*gpu.registry, model.scope, {.threads = 1, .device = gpu.device});
  std::vector<Tensor> results;
  executor.Run(model.request, model.views, results);
  *options.counts = {};
  executor.Run(model.request, model.views, results);
  EXPECT_EQ(options.counts->launches, GetParam().launches);
  EXPECT_EQ(options.counts->copies[static_cast<int>(CopyDirection::kToHost)], GetParam().downloads);
}

INSTANTIATE_TEST_SUITE_P(Gpu, SteadySteps,
                         testing::ValuesIn(std::vector<StepCost>{{"blazeface_v2_1", 106, 2},
                                                                 {"conv_mean", 5, 1},
                                                                 {"embed_cnn", 58, 1},
                                                                 {"fit_a_line_2018", 1, 1},
                                                                 {"fit_a_line_v1_7", 1, 1},
                                                                 {"fluid_fc", 7, 1},
                                                                 {"fluid_lenet", 55, 1},
                                                                 {"humanseg_v2_lite", 141, 1},
                                                                 {"lstm_rumor", 130, 1},
                                                                 {"mlp", 21, 1},
                                                                 {"mobilenet_gesture", 82, 1},
                                                                 {"mtcnn_pnet", 20, 3},
                                                                 {"ocr_cls_mobile_v2", 109, 1},
                                                                 {"ocr_det_v3", 139, 1},
                                                                 {"ocr_rec_crnn_en", 755, 1},
                                                                 {"stn_gru", 266, 1},
                                                                 {"transformer", 244, 1}}),
                         [](const auto& info) { return info.param.name; });

// The ops that a step would leave to the host. Constants do not count, since they are made once.
std::set<std::string> FallbacksOf(const Request& request, std::span<const TensorView> feeds, Scope& scope) {
  const std::unique_ptr<PlanTemplate> compiled =
      Compile(request, feeds, *SimulatedGpu().registry, scope, {.has_device = true});
  std::set<std::string> types;
  for (const Call& call : compiled->calls) {
    if (call.placement == Placement::kHostFallback && !call.is_invariant && call.def->role != Role::kFetch)
      types.insert(call.def->type);
  }
  return types;
}

using Transformer = OnEitherGpu;
SCULL_ON_EITHER_GPU(Transformer);

// Its dropout draws other numbers than Paddle's, so the losses are not the stored ones.
TEST_P(Transformer, LearnsWithoutTheHost) {
  StoredModel model(TransformerFolder(), TransformerFolder());
  EXPECT_THAT(FallbacksOf(model.request, model.views, model.scope), testing::IsEmpty());
  Executor executor(*gpu_.registry, model.scope, {.threads = 1, .device = gpu_.device});
  std::vector<Tensor> results;
  std::vector<float> losses(25);
  for (float& loss : losses) {
    executor.Run(model.request, model.views, results);
    loss = *results[0].data<float>();
  }
  EXPECT_LT(losses.back(), losses.front() / 3);
}

// These come without weights, which placing does not read.
std::set<std::string> FallbacksOf(const std::string& name, const Shape& image) {
  Request request{.program = LoadProgram(FindPrograms(SharedPath("models/" + name)).main)};
  Scope scope;
  std::vector<Tensor> feeds;
  for (const auto& [variable, desc] : request.program->blocks[0].vars) {
    if (!desc.is_stored) continue;
    const TensorType type{desc.dtype.value(), desc.shape};
    scope.Adopt(variable, type, Memory(type.bytes()));
  }
  std::vector<TensorView> views;
  for (const std::string& feed : request.feeds = request.program->InputNames()) {
    const bool is_image = request.program->blocks[0].vars.at(feed).shape.rank() == 4;
    feeds.emplace_back().Reset({.shape = is_image ? image : Shape{1, 2}});
    views.push_back(feeds.back().view());
  }
  request.fetches = request.program->DefaultFetches();
  return FallbacksOf(request, views, scope);
}

TEST(OcrAndLayoutModels, LeaveOnlyPostProcessingToTheHost) {
  if (!HasSharedFolder()) GTEST_SKIP() << "../shared is absent";
  for (const char* name : {"ocr_cls_mobile_v2", "ocr_rec_v4_svtr", "ocr_rec_v5_server", "pir_ocr_rec_v5"})
    EXPECT_THAT(FallbacksOf(name, {1, 3, 48, 320}), testing::IsEmpty()) << name;
  EXPECT_THAT(FallbacksOf("ocr_rec_crnn_en", {1, 3, 32, 320}), testing::IsEmpty());
  for (const char* name : {"ocr_det_v3", "ocr_det_v5_mobile", "ocr_det_v5_server"})
    EXPECT_THAT(FallbacksOf(name, {1, 3, 640, 640}), testing::IsEmpty()) << name;
  EXPECT_THAT(FallbacksOf("layout_rtdetr_l", {1, 3, 800, 800}),
              testing::ElementsAre("elementwise_floordiv", "elementwise_mod"))
      << "these turn the best scores' places into boxes and classes";
  EXPECT_THAT(FallbacksOf("layout_picodet_m", {1, 3, 640, 640}), testing::ElementsAre("multiclass_nms3"));
}

}  // namespace
}  // namespace scull::core
