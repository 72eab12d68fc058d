#include "platform/profiler/usage_meter.h"

#include <algorithm>

#include "platform/os/clock.h"

namespace scull::core::profiler {

void UsageMeter::Update(bool is_last, proto::Totals::Usage& usage) {
  constexpr int64_t kGroupsPeriodNs = 500'000'000;
  const Usage now = ProcessUsage();
  usage.set_cpu_ns(now.cpu_ns - at_start_.cpu_ns);
  usage.set_voluntary_switches(now.voluntary_switches - at_start_.voluntary_switches);
  usage.set_involuntary_switches(now.involuntary_switches - at_start_.involuntary_switches);
  usage.set_minor_faults(now.minor_faults - at_start_.minor_faults);
  usage.set_major_faults(now.major_faults - at_start_.major_faults);
  if (!is_last && SteadyNanoseconds() - groups_read_ns_ < kGroupsPeriodNs) return;
  groups_read_ns_ = SteadyNanoseconds();
  const ControlGroups::Throttling throttling = groups_.CpuThrottling();
  usage.set_throttled_periods(std::max<int64_t>(throttling.periods - throttling_at_start_.periods, 0));
  usage.set_throttled_ns(std::max<int64_t>(throttling.ns - throttling_at_start_.ns, 0));
}

}  // namespace scull::core::profiler
