#include "framework/executor/help_gauge.h"

#include <gtest/gtest.h>

namespace scull::core {
namespace {

double MeanStep(HelpGauge& gauge, int64_t alone_ns, int64_t helped_ns) {
  constexpr int kSteps = 20'000;
  int64_t total = 0;
  for (int step = 0; step < kSteps; ++step) {
    const int64_t ns = gauge.WorksAlone() ? alone_ns : helped_ns;
    gauge.Record(ns);
    total += ns;
  }
  return static_cast<double>(total) / kSteps;
}

TEST(HelpGauge, StaysNearTheFasterWayAsThatChanges) {
  HelpGauge gauge;
  EXPECT_LT(MeanStep(gauge, 1900, 1000), 1010);
  EXPECT_LT(MeanStep(gauge, 1900, 2600), 1900 * 1.02);
  EXPECT_LT(MeanStep(gauge, 1900, 1000), 1020);
}

TEST(HelpGauge, OneSlowStepDoesNotSendTheHelpersAway) {
  for (int slow_step = 0; slow_step < 40; ++slow_step) {
    HelpGauge gauge;
    int alone = 0;
    for (int step = 0; step < 100; ++step) {
      alone += gauge.WorksAlone() ? 1 : 0;
      gauge.Record(step == slow_step ? 50'000 : gauge.WorksAlone() ? 1900 : 1000);
    }
    EXPECT_EQ(alone, 2) << slow_step;
  }
}

}  // namespace
}  // namespace scull::core
