// The time of each op, on whichever threads it ran.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "report/analysis/steps.h"

namespace scull::core {

// A node of one plan. In a profile without plans, the events of one name and place; the caller's ranges count too.
struct OpTime {
  struct Loops {
    double ns = 0;
    double count = 0;
  };

  const profiler::Timeline* timeline = nullptr;
  const proto::EventName* name = nullptr;
  profiler::PlannedNode planned;
  const OpTime* parent = nullptr;  // The op or range that it ran in.

  uint64_t calls = 0;
  uint64_t kept_calls = 0;  // Those that are not only in totals. No others have GPU times.
  double host_ns = 0;       // Its own: without the ops within it, and without one-off work such as packing weights.
  double gpu_ns = 0;
  double slowest_step_ns = 0;  // Its host time in the step that most exceeded its like.

  // These are of steady steps, or of all if it ran in no steady one.
  bool is_steady = false;
  uint64_t typical_calls = 0;
  double typical_host_ns = 0;
  std::vector<float> samples;       // Single calls, evenly spread and in order.
  std::map<uint32_t, Loops> loops;  // By the most threads that they could use.

  bool is_range() const { return name->kind() != proto::EventName::OP; }
  // The GPU's if it launched anything, since its host time is then only launching or waiting.
  double ns() const { return gpu_ns > 0 ? gpu_ns : std::max(host_ns, 0.0); }
  // Of one call.
  double median_ns() const;
  const std::string& type() const;
};

// Elements never move, since they point at each other.
using OpTimes = std::deque<OpTime>;

void AddOpTimes(const profiler::Timeline& timeline, const UnusualSteps& unusual, OpTimes& ops);

double Quantile(std::vector<float> values, double fraction);

}  // namespace scull::core
