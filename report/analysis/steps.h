// How long the steps took, by kind.
#pragma once

#include <array>
#include <deque>
#include <vector>

#include "platform/profiler/names.h"
#include "platform/profiler/timeline.h"

namespace scull::core {

struct Interval {
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;

  uint64_t length_ns() const { return end_ns - start_ns; }
  bool Contains(uint64_t ns) const { return ns >= start_ns && ns < end_ns; }
};

// In order, and apart.
std::vector<Interval> UnionOf(std::vector<Interval> intervals);

// Where in one timeline the steps are that must not count as typical.
struct UnusualSteps {
  std::vector<Interval> unsteady;  // In order, and apart.
  Interval slowest_steady;

  bool IsUnsteadyAt(uint64_t ns) const;
};

struct StepGroup {
  uint64_t count = 0;
  double total_ns = 0;
  double p50_ns = 0;
  double p99_ns = 0;
  double max_ns = 0;
  double corrected_p50_ns = 0;  // Less the profiler's work on the calling thread.
  double p75_ns = 0;
  double p90_ns = 0;
};

struct StepTimes {
  std::array<StepGroup, 4> groups;

  const StepGroup& of(profiler::StepKind kind) const { return groups[static_cast<size_t>(kind)]; }
  const StepGroup& steady() const { return of(profiler::StepKind::kSteady); }
  uint64_t count() const;
};

// "steady", "new-shape", "cold" or "failed".
const char* NameOfStepKind(uint32_t outcome);

class StepCollector {
 public:
  struct Sample {
    float ns;
    float profiler_ns;
    uint64_t count;
  };

  UnusualSteps Add(const profiler::Timeline& timeline);
  StepTimes Finish();

 private:
  std::array<std::deque<Sample>, 4> samples_;
  StepTimes times_;
};

}  // namespace scull::core
