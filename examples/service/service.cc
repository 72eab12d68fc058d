// A service that leaves the profiler on. The newest events stay in a ring in memory, which is written out when a
// request is slow; here one request in the middle is far larger than the rest.
//
// usage: service examples/spirals PROFILE
#include <cstdio>
#include <exception>
#include <filesystem>
#include <future>

#include "scull/model.h"
#include "scull/profiler.h"

namespace {

constexpr int kWorkers = 2;
constexpr int kRequestsEach = 2000;

void Serve(const scull::Model& model, int worker) {
  static const scull::EventName kRequest("request");
  for (int request = 0; request < kRequestsEach; ++request) {
    const scull::RecordEvent event(kRequest);
    const int64_t rows = worker == 0 && request == kRequestsEach / 2 ? 200'000 : 8;
    const scull::Tensor points(scull::DataType::kFloat32, {rows, 2});
    const scull::Tensor labels(scull::DataType::kInt64, {rows, 1});
    model.Run({{"point", points}, {"label", labels}}, {"probabilities"});
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const scull::Model model(argc > 1 ? argv[1] : "examples/spirals");
  const std::string path = argc > 2 ? argv[2] : "profile/service";
  scull::StartProfiler({.path = path, .ring_bytes = 1 << 20, .slow_step = std::chrono::milliseconds(5)});
  std::vector<std::future<void>> workers;
  workers.reserve(kWorkers);
  for (int worker = 0; worker < kWorkers; ++worker) {
    workers.push_back(std::async(std::launch::async, Serve, model, worker));
  }
  for (std::future<void>& worker : workers) worker.get();
  scull::StopProfiler("total");
  if (std::filesystem::exists(path + ".slow1"))
    std::printf("See why it was slow: scull report %s.slow1\n", path.c_str());
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
