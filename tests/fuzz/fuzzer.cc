// libFuzzer's entry points. SCULL_FUZZ names the target, and SCULL_FUZZ_SEEDS a folder to put its seeds in first.
#include <fmt/core.h>

#include <algorithm>

#include "platform/os/file.h"
#include "platform/os/machine.h"
#include "tests/fuzz/targets.h"

namespace {

using namespace scull::core;

const fuzz::Target* target = nullptr;

const std::vector<std::string>& Seeds() {
  static const std::vector<std::string> kSeeds = target->seeds();
  return kSeeds;
}

std::string_view TextOf(const uint8_t* data, size_t size) { return {reinterpret_cast<const char*>(data), size}; }

}  // namespace

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  for (const fuzz::Target& each : fuzz::Targets())
    target = EnvironmentVariable("SCULL_FUZZ") == each.name ? &each : target;
  if (target == nullptr) {
    for (const fuzz::Target& each : fuzz::Targets()) fmt::print("{}\n", each.name);
    std::exit(0);
  }
  const std::string folder = EnvironmentVariable("SCULL_FUZZ_SEEDS");
  for (int number = 0; const std::string& seed : folder.empty() ? std::vector<std::string>() : Seeds()) {
    AtomicFile file(fmt::format("{}/seed{}", folder, number++));
    file.Write(seed);
    file.Commit();
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fuzz::Try(*target, TextOf(data, size));
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  std::mt19937 engine(seed);
  if (target->mutate == nullptr || engine() % 8 == 0) return LLVMFuzzerMutate(data, size, max_size);
  // libFuzzer favours its latest finds, and would seldom get round to most of the ops.
  const std::string_view input = engine() % 2 == 0 ? Seeds()[engine() % Seeds().size()] : TextOf(data, size);
  return target->mutate(input, engine).copy(reinterpret_cast<char*>(data), max_size);
}
