// Prints the median time of a step in microseconds, feed and fetch included, through the public interface.
//
// usage: step_benchmark MODEL FEED.npz THREADS [DEVICE]
#include <algorithm>
#include <cstdio>

#include "framework/io/npz.h"
#include "platform/clock.h"
#include "platform/error.h"
#include "scull/model.h"

int main(int argc, char** argv) try {
  using scull::core::SteadyNanoseconds;
  scull::core::Require(argc == 4 || argc == 5, "usage: step_benchmark MODEL FEED.npz THREADS [DEVICE]");
  const scull::Model model(argv[1], {.threads = std::stoi(argv[3]), .device = argc == 5 ? argv[4] : "cpu"});
  std::map<std::string, scull::Tensor> feeds;
  for (const scull::core::NamedTensor& feed : scull::core::ReadNpz(argv[2])) {
    const scull::core::Tensor& from = feed.tensor;
    scull::Tensor to(static_cast<scull::DataType>(from.dtype()), {from.shape().begin(), from.shape().end()});
    if (to.dtype() == scull::DataType::kInt64) {
      std::copy_n(from.data<int64_t>(), from.shape().numel(), to.values<int64_t>().begin());
    } else {
      std::copy_n(from.data<float>(), from.shape().numel(), to.values<float>().begin());
    }
    feeds.emplace(feed.name, to);
  }
  // As the peers are timed: four steps to warm up, then a second or 2,000 steps.
  for (int step = 0; step < 4; ++step) model.Run(feeds);
  std::vector<int64_t> times;
  for (const int64_t end = SteadyNanoseconds() + 1'000'000'000;
       times.size() < 5 || (SteadyNanoseconds() < end && times.size() < 2000);) {
    const int64_t start = SteadyNanoseconds();
    model.Run(feeds);
    times.push_back(SteadyNanoseconds() - start);
  }
  std::ranges::sort(times);
  const int64_t median = times[times.size() / 2];
  std::printf("%.3f\n", static_cast<double>(median) / 1000);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
