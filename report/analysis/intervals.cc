#include "report/analysis/intervals.h"

#include <algorithm>

namespace scull::core {

Intervals Intersection(const Intervals& a, const Intervals& b) {
  Intervals both;
  for (auto x = a.begin(), y = b.begin(); x != a.end() && y != b.end(); ++(x->end_ns < y->end_ns ? x : y)) {
    const Interval common{std::max(x->start_ns, y->start_ns), std::min(x->end_ns, y->end_ns)};
    if (common.start_ns < common.end_ns) both.push_back(common);
  }
  return both;
}

Intervals Without(const Intervals& kept, const Intervals& removed) {
  Intervals others = {{0, UINT64_MAX}};
  for (const Interval& interval : removed) {
    others.back().end_ns = interval.start_ns;
    others.push_back({interval.end_ns, UINT64_MAX});
  }
  return Intersection(kept, others);
}

double LengthOf(const Intervals& intervals) {
  double ns = 0;
  for (const Interval& interval : intervals) ns += static_cast<double>(interval.length_ns());
  return ns;
}

Coverage::Coverage(Intervals intervals) : intervals_(std::move(intervals)) {
  before_ns_.reserve(intervals_.size());
  for (uint64_t ns = 0; const Interval& interval : intervals_)
    before_ns_.push_back(std::exchange(ns, ns + interval.length_ns()));
}

uint64_t Coverage::Before(uint64_t ns) const {
  const int64_t last = std::ranges::upper_bound(intervals_, ns, {}, &Interval::start_ns) - intervals_.begin() - 1;
  return last < 0 ? 0 : before_ns_[last] + std::min(ns, intervals_[last].end_ns) - intervals_[last].start_ns;
}

}  // namespace scull::core
