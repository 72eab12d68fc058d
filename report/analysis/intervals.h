// Sets of moments, for asking what went on at once. UnionOf makes one.
#pragma once

#include <vector>

#include "report/analysis/steps.h"

namespace scull::core {

// In order, and apart.
using Intervals = std::vector<Interval>;

Intervals Intersection(const Intervals& a, const Intervals& b);
Intervals Without(const Intervals& kept, const Intervals& removed);
double LengthOf(const Intervals& intervals);

// Says in logarithmic time how much of an interval lies in a set.
class Coverage {
 public:
  explicit Coverage(Intervals intervals);

  uint64_t Within(Interval interval) const { return Before(interval.end_ns) - Before(interval.start_ns); }

 private:
  uint64_t Before(uint64_t ns) const;

  Intervals intervals_;
  std::vector<uint64_t> before_ns_;  // Each interval's start.
};

}  // namespace scull::core
