// How long the steps took, by kind.
#pragma once

#include <array>
#include <deque>
#include <memory>
#include <vector>

#include "platform/profiler/names.h"
#include "report/analysis/visitor_tables.h"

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
  Interval slowest;                // The one that was slowest beside its like, if that is in this timeline.

  bool IsUnsteadyAt(uint64_t ns) const;
};

struct StepGroup {
  uint64_t count = 0;
  double total_ns = 0;
  double p50_ns = 0;
  double p99_ns = 0;
  double max_ns = 0;
  double corrected_p50_ns = 0;   // Less the profiler's work on the calling thread.
  double unhindered_p50_ns = 0;  // Less that thread's waits for a CPU too.
  double p75_ns = 0;
  double p90_ns = 0;
};

// A step that had not ended when the timeline did. The recorder knows no such kind.
inline constexpr auto kRunningStep = static_cast<profiler::StepKind>(4);

struct StepTimes {
  std::array<StepGroup, 5> groups;

  const StepGroup& of(profiler::StepKind kind) const { return groups[static_cast<size_t>(kind)]; }
  const StepGroup& steady() const { return of(profiler::StepKind::kSteady); }
  uint64_t count() const;
};

// "steady", "new-shape", "cold", "failed" or "running".
const char* NameOfStepKind(uint32_t kind);

// One step, or a row of an aggregate, which stands for several of nearly one length.
struct StepSample {
  float ns = 0;           // Of each.
  float profiler_ns = 0;  // The profiler's work within it.
  float cpu_wait_ns = 0;
  profiler::StepKind kind = profiler::StepKind::kFailed;
  int model = profiler::kNoModel;  // In the timeline's models.
  uint64_t count = 1;
  uint64_t start_ns = 0;              // UINT64_MAX in an aggregate.
  const proto::Plan* plan = nullptr;  // Null in an aggregate, and if no op ran on the calling thread.

  bool is_warm() const { return kind == profiler::StepKind::kSteady || kind == profiler::StepKind::kNewShape; }
};

struct Steps {
  std::deque<StepSample> samples;
  // Exact, unlike the samples. The first is for steps of no model, and the others are by the timeline's models.
  std::vector<StepTimes> totals;
  UnusualSteps unusual;
};

std::unique_ptr<Measure<Steps>> MeasureSteps(const profiler::Timeline& timeline);

// Adds the counts, sums and maxima.
void AddTotals(const StepGroup& added, StepGroup& group);
// Sets the group's percentiles from its samples.
void SetPercentiles(const std::vector<const StepSample*>& samples, StepGroup& group);

}  // namespace scull::core
