// Runs a model with one input on each shape that it reads, a line each. For each call it prints the microseconds that
// it took and the resident KiB after it.
//
// usage: sizes_benchmark MODEL THREADS < SHAPES
#include <unistd.h>

#include <fstream>
#include <iostream>
#include <iterator>
#include <sstream>

#include "platform/error.h"
#include "platform/os/clock.h"
#include "scull/model.h"

namespace {

int64_t ResidentKib() {
  int64_t mapped = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGESIZE) / 1024;
}

}  // namespace

int main(int argc, char** argv) try {
  scull::core::Require(argc == 3, "usage: sizes_benchmark MODEL THREADS < SHAPES");
  const scull::Model model(argv[1], {.threads = std::stoi(argv[2])});
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream sizes(line);
    scull::Tensor image(scull::DataType::kFloat32, {std::istream_iterator<int64_t>(sizes), {}});
    std::ranges::fill(image.values<float>(), 0.5F);
    const int64_t start = scull::core::SteadyNanoseconds();
    model.Run({{model.input_names().at(0), image}});
    const int64_t ns = scull::core::SteadyNanoseconds() - start;
    std::cout << ns / 1000 << ' ' << ResidentKib() << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
