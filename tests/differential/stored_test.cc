// Replays the stored slice of the differential tester's cases: one test for each op, trap or network.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>

#include "tests/differential/replay.h"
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

TEST_P(Scull, AgreesWithPaddle) {
  for (const RecordedCase& recorded : CasesByTest().at(GetParam())) {
    EXPECT_EQ(Disagreement(recorded), "") << "Paddle " << recorded.release << ", case " << recorded.label;
  }
}

INSTANTIATE_TEST_SUITE_P(Stored, Scull, testing::ValuesIn(TestNames()), [](const auto& info) { return info.param; });

}  // namespace
}  // namespace scull::core
