// What the fuzzers have found, and a short seeded run of each. A crash, a hang or any exception but an Error fails.
#include <filesystem>

#include "platform/os/file.h"
#include "tests/fuzz/targets.h"
#include "tests/support/files.h"

namespace scull::core::fuzz {

void PrintTo(const Target& target, std::ostream* out) { *out << target.name; }

namespace {

using Fuzz = testing::TestWithParam<Target>;

TEST_P(Fuzz, ChangedInputsAreTakenOrRefused) {
  constexpr int kRounds = 1500;
  const Target& target = GetParam();
  const std::vector<std::string> seeds = target.seeds();
  std::mt19937 engine(1);
  int taken = 0;
  for (int round = 0; round < kRounds; ++round) {
    std::string input = seeds.at(engine() % seeds.size());
    if (target.mutate != nullptr && round % 4 != 0) {
      input = target.mutate(input, engine);
    } else {
      input[engine() % input.size()] = static_cast<char>(engine());
    }
    taken += Try(target, input) ? 1 : 0;
  }
  EXPECT_GT(taken, kRounds / 20) << "the changes seldom get past the first checks";
  EXPECT_LT(taken, kRounds);
}

INSTANTIATE_TEST_SUITE_P(Each, Fuzz, testing::ValuesIn(Targets().begin(), Targets().end()),
                         [](const auto& info) { return info.param.name; });

TEST(Findings, StayMended) {
  int replayed = 0;
  for (const auto& file : std::filesystem::directory_iterator(SourcePath("tests/data/findings"))) {
    SCOPED_TRACE(file.path());
    for (const Target& target : Targets()) {
      if (!file.path().filename().string().starts_with(target.name + std::string("-"))) continue;
      Try(target, ReadFile(file.path()));
      ++replayed;
    }
  }
  EXPECT_GT(replayed, 0);
}

}  // namespace
}  // namespace scull::core::fuzz
