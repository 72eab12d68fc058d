// The classes by which steps' lengths are counted, where the steps are not kept one by one.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

namespace scull::core::profiler {

// The upper bounds of a latency histogram's buckets.
inline constexpr std::array kLatencyBoundsNs = {10e3, 25e3, 50e3,  100e3, 250e3, 500e3, 1e6,   2.5e6, 5e6,  10e6,
                                                25e6, 50e6, 100e6, 250e6, 500e6, 1e9,   2.5e9, 5e9,   10e9, 25e9};

// The first bucket that holds it, or the number of bounds if none does.
inline int LatencyBucket(double ns) {
  return static_cast<int>(std::ranges::lower_bound(kLatencyBoundsNs, ns) - kLatencyBoundsNs.begin());
}

// Lengths of one class are within 1% of each other, which keeps percentiles. They are also of one bucket, so a step
// stays in its bucket when it is summed with others.
inline int LengthClass(double ns) {
  constexpr double kClassesPerE = 100;
  return static_cast<int>(kClassesPerE * std::log1p(ns)) + LatencyBucket(ns);
}

}  // namespace scull::core::profiler
