// Replays the stored slice of the differential tester's cases: one test for each op, trap or network.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>

#include "framework/program/io/program_file.h"
#include "tests/differential/replay.h"
#include "tests/simulated_gpu/simulated_gpu.h"
#include "tests/support/files.h"

namespace scull::core {
namespace {

const std::map<std::string, std::vector<RecordedCase>>& CasesByTest() {
  static const auto kCases = [] {
    std::map<std::string, std::vector<RecordedCase>> cases;
    for (RecordedCase& recorded : ReadAllCases(SourcePath("tests/data/differential"))) {
      std::string test = recorded.name;
      std::ranges::replace(test, '.', '_');
      cases[test].push_back(std::move(recorded));
    }
    return cases;
  }();
  return kCases;
}

std::vector<std::string> TestNames() {
  std::vector<std::string> names;
  for (const auto& [name, cases] : CasesByTest()) names.push_back(name);
  return names;
}

using Scull = testing::TestWithParam<std::string>;

// A GPU's dropout draws other numbers than the CPU's, and has a test of its own.
bool DropsAtRandom(const RecordedCase& recorded) {
  return std::ranges::any_of(ParseProgram(recorded.program, recorded.name).blocks[0].ops, [](const OpDesc& op) {
    const double probability = op.attrs.Double("dropout_prob", 0.5);
    return op.type == "dropout" && !op.attrs.Bool("is_test", false) && probability > 0 && probability < 1;
  });
}

void ExpectAgreement(const std::string& test, const Backend& backend) {
  for (const RecordedCase& recorded : CasesByTest().at(test)) {
    if (backend.device && DropsAtRandom(recorded)) continue;
    EXPECT_EQ(Disagreement(recorded, backend), "") << "Paddle " << recorded.release << ", case " << recorded.label;
  }
}

TEST_P(Scull, AgreesWithPaddle) { ExpectAgreement(GetParam(), CpuBackend()); }

TEST_P(Scull, AgreesWithPaddleOnASimulatedGpu) { ExpectAgreement(GetParam(), SimulatedGpu()); }

TEST_P(Scull, AgreesWithPaddleOnARealGpu) {
  std::string why_not;
  const std::optional<Backend> gpu = RealGpu(why_not);
  if (!gpu) GTEST_SKIP() << "no GPU";
  ExpectAgreement(GetParam(), *gpu);
}

INSTANTIATE_TEST_SUITE_P(Stored, Scull, testing::ValuesIn(TestNames()), [](const auto& info) { return info.param; });

}  // namespace
}  // namespace scull::core
