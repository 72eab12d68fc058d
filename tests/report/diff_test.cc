#include "report/diff.h"

#include <random>

#include "tests/report/made_up_timeline.h"

namespace scull::core {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

struct NoisyRun {
  int seed = 0;
  double machine = 1;
  double slowed = 1;  // op2, which is not the longest.
  int threads = 1;
  bool has_extra_op = false;
};

// Twelve ops, with jitter, interruptions, a slow spell, and a bias of each op's own.
std::unique_ptr<MadeUpTimeline> Record(const NoisyRun& run) {
  auto made = std::make_unique<MadeUpTimeline>();
  made->plan.set_threads(run.threads);
  std::mt19937 engine(run.seed);
  std::uniform_real_distribution<double> unit;
  std::vector<double> op_ns;
  for (int node = 0; node < 12 + (run.has_extra_op ? 1 : 0); ++node) {
    made->Node("op" + std::to_string(node));
    op_ns.push_back(1e6 / (node + 2) * run.machine * (node == 2 ? run.slowed : 1) * (1 + 0.01 * unit(engine)));
  }
  int step = 0;
  made->Steps(100, [&] {
    ++step;
    const double spell = step > 60 && step < 90 ? 1.5 : 1;
    for (int node = 0; node < std::ssize(op_ns); ++node) {
      made->Op(node,
               static_cast<uint64_t>(op_ns[node] * spell * (1 + 0.05 * unit(engine)) * (unit(engine) < 0.03 ? 10 : 1)));
    }
  });
  return made;
}

Diff Between(const NoisyRun& before, const NoisyRun& after) {
  return Compare(Record(before)->Analyse(), Record(after)->Analyse());
}

std::vector<std::string> Flagged(const Diff& diff) {
  std::vector<std::string> names;
  for (const Change& change : diff.changes) {
    if (change.is_significant) names.push_back(change.name);
  }
  return names;
}

TEST(Diff, FlagsNothingButThePlantedSlowdownWhateverTheMachineDoes) {
  for (int seed = 0; seed < 10; ++seed) {
    const double machine = 0.7 + 0.1 * seed;
    const Diff equal = Between({seed}, {seed + 100, machine});
    EXPECT_THAT(Flagged(equal), ElementsAre());
    EXPECT_NEAR(equal.machine_factor, machine, 0.02);
    EXPECT_FALSE(equal.RegressesBy(0));

    const Diff slower = Between({seed}, {seed + 100, machine, 1.1});
    EXPECT_THAT(Flagged(slower), ElementsAre("op2"));
    EXPECT_EQ(slower.changes[0].name, "op2");
    EXPECT_TRUE(slower.RegressesBy(0.05));
    EXPECT_FALSE(slower.RegressesBy(0.15));
  }
}

TEST(Diff, AGainIsFlaggedButIsNoRegression) {
  const Diff diff = Between({1}, {2, 1, 0.5});
  EXPECT_THAT(Flagged(diff), ElementsAre("op2"));
  EXPECT_FALSE(diff.RegressesBy(0));
}

TEST(Diff, ALargeChangeToMostOpsIsNotTakenForNoise) {
  MadeUpTimeline slow;
  MadeUpTimeline fast;
  constexpr std::array<uint64_t, 5> kGains = {12, 60, 4, 1, 1};
  for (MadeUpTimeline* made : {&slow, &fast}) {
    for (int node = 0; node < 5; ++node) made->Node("op" + std::to_string(node));
    made->Steps(20, [&] {
      for (int node = 0; node < 5; ++node) made->Op(node, (kMs >> node) / (made == &fast ? kGains[node] : 1));
    });
  }
  EXPECT_THAT(Flagged(Compare(slow.Analyse(), fast.Analyse())), ElementsAre("op0", "op1"));
  EXPECT_TRUE(Compare(fast.Analyse(), slow.Analyse()).RegressesBy(0.5));
}

TEST(Diff, TinyOpsThatGainFromALargeOnesChangeDoNotSpeakForTheMachine) {
  MadeUpTimeline slow;
  MadeUpTimeline fast;
  for (MadeUpTimeline* made : {&slow, &fast}) {
    for (int node = 0; node < 9; ++node) made->Node("op" + std::to_string(node));
    made->Steps(20, [&] {
      made->Op(0, made == &fast ? kMs / 4 : kMs);
      for (int node = 1; node < 4; ++node) made->Op(node, kMs / 20);
      for (int node = 4; node < 9; ++node) made->Op(node, kMs / (made == &fast ? 400 : 200));
    });
  }
  const Diff diff = Compare(slow.Analyse(), fast.Analyse());
  EXPECT_NEAR(diff.machine_factor, 1, 0.02);
  EXPECT_THAT(Flagged(diff), ElementsAre("op0"));
}

TEST(Diff, AChangedSettingIsNotPutDownToTheMachine) {
  const Diff diff = Between({.threads = 2}, {.seed = 1, .machine = 1.8});
  EXPECT_THAT(diff.changed_settings, ElementsAre(HasSubstr("threads went from \"2\" to \"1\"")));
  EXPECT_EQ(Flagged(diff).size(), 12);
  EXPECT_TRUE(diff.RegressesBy(0.5));
}

TEST(Diff, ShowsAnOpThatIsOnOneSideOnly) {
  const Diff diff = Between({1}, {.seed = 2, .has_extra_op = true});
  EXPECT_THAT(Flagged(diff), ElementsAre("op12"));
  EXPECT_EQ(diff.changes[0].before_ns, 0);
}

TEST(Diff, ComparesRangesByTheCallWhenThereAreNoSteps) {
  MadeUpTimeline before;
  MadeUpTimeline after;
  for (int call = 0; call < 40; ++call) {
    for (const std::string name : {"read", "parse", "write"}) {
      if (call < 20) before.Range(name, kMs);
      after.Range(name, name == "parse" ? 2 * kMs : kMs);
    }
  }
  EXPECT_THAT(Flagged(Compare(before.Analyse(), after.Analyse())), ElementsAre("parse"));
}

}  // namespace
}  // namespace scull::core
