// Prints the median time of a step in microseconds, feed and fetch included, through the public interface.
// It fails unless the first step's first result is Paddle's. Given several thread counts, of which 0 is the default, it
// takes them in turn and prints a time for each.
//
// usage: step_benchmark MODEL CASE_FOLDER THREADS,... [DEVICE [tf32|traced]]
#include <algorithm>
#include <cmath>
#include <cstdio>

#include "benchmarks/public_feeds.h"
#include "framework/program/io/numpy_files.h"
#include "platform/error.h"
#include "platform/os/clock.h"
#include "platform/profiler/recording.h"
#include "platform/text.h"
#include "scull/model.h"

namespace scull::core {
namespace {

// A training case has a loss for each step. Detections may come in any order, so values are compared by rank.
void RequirePaddlesAnswer(const scull::Tensor& result, const Tensor& expected) {
  std::vector<float> got(result.values<float>().begin(), result.values<float>().end());
  Require(got.size() == 1 || std::ssize(got) == expected.shape().numel(), "the result has the wrong size");
  std::vector<float> want(expected.data<float>(), expected.data<float>() + got.size());
  if (result.shape().size() == 2 && result.shape()[1] == 6) {
    std::ranges::sort(got);
    std::ranges::sort(want);
  }
  float largest = 0;
  for (const float value : want) largest = std::max(largest, std::abs(value));
  for (size_t i = 0; i < got.size(); ++i) {
    Require(std::abs(got[i] - want[i]) <= 1e-3 * largest, "element {} is {} but Paddle's is {}", i, got[i], want[i]);
  }
}

void Measure(const std::string& path, const std::string& folder, const std::string& threads, const std::string& device,
             const std::string& mode) {
  constexpr int kTurns = 20;
  const std::map<std::string, scull::Tensor> feeds = ReadPublicFeeds(folder + "/feed.npz", path);
  std::vector<Model> models;
  for (const std::string& count : Split(threads, ',')) {
    const Model& model =
        models.emplace_back(path, ModelOptions{.threads = std::stoi(count), .device = device, .tf32 = mode == "tf32"});
    RequirePaddlesAnswer(model.Run(feeds)[0], ReadNpz(folder + "/expect.npz")[0].tensor);
    // As the peers are timed: four steps to warm up, then a second or 2,000 steps.
    for (int step = 1; step < 4; ++step) model.Run(feeds);
  }
  if (mode == "traced") {
    profiler::StartRecording({profiler::State::kAll, profiler::TracerOption::kDefault, "step_benchmark.timeline"});
    for (const Model& model : models) model.Run(feeds);  // A traced step is captured anew.
  }
  std::vector<std::vector<int64_t>> times(models.size());
  for (size_t turn = 0; turn < kTurns * models.size(); ++turn) {
    const int64_t end = SteadyNanoseconds() + 1'000'000'000 / kTurns;
    for (int step = 0; step < 2000 / kTurns && SteadyNanoseconds() < end; ++step) {
      const int64_t start = SteadyNanoseconds();
      models[turn % models.size()].Run(feeds);
      times[turn % models.size()].push_back(SteadyNanoseconds() - start);
    }
  }
  if (mode == "traced") profiler::StopRecording(profiler::SortKey::kFirstEnd);
  for (std::vector<int64_t>& own : times) {
    std::ranges::sort(own);
    const int64_t median = own[own.size() / 2];
    std::printf("%.3f\n", static_cast<double>(median) / 1000);
  }
}

}  // namespace
}  // namespace scull::core

int main(int argc, char** argv) try {
  scull::core::Require(argc >= 4 && argc <= 6,
                       "usage: step_benchmark MODEL CASE_FOLDER THREADS,... [DEVICE [tf32|traced]]");
  scull::core::Measure(argv[1], argv[2], argv[3], argc > 4 ? argv[4] : "cpu", argc > 5 ? argv[5] : "");
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
