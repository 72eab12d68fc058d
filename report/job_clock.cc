#include "report/job_clock.h"

#include <algorithm>

namespace scull::core {

JobClock::JobClock(const profiler::Timeline& timeline) {
  // Far more than any two clocks differ by. Over a short span, the readings' own error would pass for drift.
  constexpr double kMostDrift = 1e-3;
  constexpr double kShortestSpanNs = 0.9e9;
  const auto& readings = timeline.totals().clock();
  if (readings.empty()) return;
  const proto::Totals::ClockReading& first = readings[0];
  const proto::Totals::ClockReading& last = readings[readings.size() - 1];
  const double span_ns = static_cast<double>(last.time_ns()) - static_cast<double>(first.time_ns());
  if (span_ns >= kShortestSpanNs) {
    rate_ = std::clamp((static_cast<double>(last.job_ns()) - static_cast<double>(first.job_ns())) / span_ns,
                       1 - kMostDrift, 1 + kMostDrift);
  }
  is_measured_ = true;
  offset_ns_ = static_cast<double>(last.job_ns()) - rate_ * static_cast<double>(last.time_ns());
  error_ns_ = static_cast<double>(std::max(first.error_ns(), last.error_ns()));
}

uint64_t JobClock::operator()(uint64_t timeline_ns) const {
  if (!is_measured_) return timeline_ns;
  return static_cast<uint64_t>(std::clamp(offset_ns_ + rate_ * static_cast<double>(timeline_ns), 0.0, 0x1p63));
}

}  // namespace scull::core
