// What a step of one tiny op costs through each public interface.
#include <benchmark/benchmark.h>

#include <array>
#include <filesystem>
#include <fstream>

#include "scull/model.h"
#include "scull/scull.h"

namespace {

const std::string& ProgramFile() {
  static const std::string kPath = [] {
    const std::string path = std::filesystem::read_symlink("/proc/self/exe").replace_filename("one_op.pbtxt");
    std::ofstream(path) << R"(blocks { idx: 0 parent_idx: -1
      vars { name: "x" type { type: LOD_TENSOR lod_tensor { tensor { data_type: FP32 dims: 1 dims: 16 } } } }
      vars { name: "out" type { type: LOD_TENSOR lod_tensor { tensor { data_type: FP32 dims: 1 dims: 16 } } } }
      ops { type: "relu" inputs { parameter: "X" arguments: "x" } outputs { parameter: "Out" arguments: "out" } } })";
    return path;
  }();
  return kPath;
}

void ThroughCpp(benchmark::State& state) {
  const scull::Model model(ProgramFile(), {.threads = 1});
  const std::map<std::string, scull::Tensor> feeds = {{"x", scull::Tensor(scull::DataType::kFloat32, {1, 16})}};
  while (state.KeepRunning()) benchmark::DoNotOptimize(model.Run(feeds));
}

void ThroughC(benchmark::State& state, bool has_buffer) {
  const scull_model_options options = {.size = sizeof(options), .threads = 1};
  scull_model* model = nullptr;
  scull_model_load(ProgramFile().c_str(), &options, &model, nullptr);
  alignas(64) std::array<float, 16> x{};
  alignas(64) std::array<float, 16> out{};
  const scull_tensor input{"x", SCULL_FLOAT32, 2, {1, 16}, x.data(), sizeof(x)};
  scull_tensor output{"out", SCULL_FLOAT32, 0, {}, out.data(), has_buffer ? sizeof(out) : 0};
  while (state.KeepRunning()) {
    scull_results* results = nullptr;
    if (scull_model_run(model, &input, 1, &output, 1, has_buffer ? nullptr : &results, nullptr) != SCULL_OK)
      state.SkipWithError("the step failed");
    scull_results_free(results);
  }
  scull_model_free(model);
}

BENCHMARK(ThroughCpp);
BENCHMARK_CAPTURE(ThroughC, IntoABuffer, true);
BENCHMARK_CAPTURE(ThroughC, IntoResults, false);

}  // namespace
