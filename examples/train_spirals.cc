// Trains the spiral classifier through the C++ interface, and profiles it along with ranges of its own.
//
// usage: train_spirals examples/spirals
#include <cmath>
#include <cstdio>
#include <exception>
#include <numbers>
#include <random>

#include "scull/model.h"
#include "scull/profiler.h"

namespace {

constexpr int64_t kBatch = 192;

std::map<std::string, scull::Tensor> DrawBatch(std::mt19937& engine) {
  const scull::RecordEvent event("draw_batch");
  scull::Tensor points(scull::DataType::kFloat32, {kBatch, 2});
  scull::Tensor labels(scull::DataType::kInt64, {kBatch, 1});
  for (int64_t i = 0; i < kBatch; ++i) {
    const float radius = std::uniform_real_distribution<float>(0.1F, 1)(engine);
    const float angle = static_cast<float>(i % 3) * 2 * std::numbers::pi_v<float> / 3 + radius * 5;
    points.values<float>()[2 * i] = radius * std::cos(angle);
    points.values<float>()[2 * i + 1] = radius * std::sin(angle);
    labels.values<int64_t>()[i] = i % 3;
  }
  return {{"point", points}, {"label", labels}};
}

}  // namespace

int main(int argc, char** argv) try {
  const scull::Model model(argc > 1 ? argv[1] : "examples/spirals");
  std::mt19937 engine(1);
  float loss = 0;
  scull::StartProfiler("CPU");
  for (int step = 0; step < 500; ++step) loss = model.Run(DrawBatch(engine))[0].values<float>()[0];
  scull::StopProfiler("total");
  std::printf("The loss is now %.4f.\n", loss);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
