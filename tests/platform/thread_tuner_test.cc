#include "platform/threads/thread_tuner.h"

#include <gtest/gtest.h>

namespace scull::core {
namespace {

double MeanStep(ThreadTuner& tuner, int64_t alone_ns, int64_t helped_ns) {
  constexpr int kSteps = 20'000;
  int64_t total = 0;
  for (int step = 0; step < kSteps; ++step) {
    const int64_t ns = tuner.WorksAlone() ? alone_ns : helped_ns;
    tuner.Record(ns);
    total += ns;
  }
  return static_cast<double>(total) / kSteps;
}

TEST(ThreadTuner, StaysNearTheFasterWayAsThatChanges) {
  ThreadTuner tuner;
  EXPECT_LT(MeanStep(tuner, 1900, 1000), 1010);
  EXPECT_LT(MeanStep(tuner, 1900, 2600), 1900 * 1.02);
  EXPECT_LT(MeanStep(tuner, 1900, 1000), 1020);
}

TEST(ThreadTuner, OneSlowStepDoesNotSendTheHelpersAway) {
  for (int slow_step = 0; slow_step < 40; ++slow_step) {
    ThreadTuner tuner;
    int alone = 0;
    for (int step = 0; step < 100; ++step) {
      alone += tuner.WorksAlone() ? 1 : 0;
      tuner.Record(step == slow_step ? 50'000 : tuner.WorksAlone() ? 1900 : 1000);
    }
    EXPECT_EQ(alone, 2) << slow_step;
  }
}

}  // namespace
}  // namespace scull::core
