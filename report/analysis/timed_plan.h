// A plan with the measured time of each node, and the schedules that its true dependencies allow.
#pragma once

#include <span>
#include <vector>

#include "report/analysis/op_times.h"

namespace scull::core {

struct TimedPlan {
  const profiler::Timeline* timeline = nullptr;
  const proto::Plan* plan = nullptr;
  uint64_t runs = 0;  // The steady ones, or all if there was none.
  bool is_steady = false;
  double total_ns = 0;
  // By node, the op itself and those in its block. Empty for a node that these runs left out.
  std::vector<std::vector<const OpTime*>> ops;

  // By node, in one run, given the time of one call.
  std::vector<double> NodeNs(FunctionRef<double(const OpTime&)> call_ns) const;
  std::vector<double> NodeNs() const;
};

// Those of whole programs, the longest-running first.
std::vector<TimedPlan> TimePlans(const OpTimes& ops);

struct CriticalPath {
  double work_ns = 0;
  double length_ns = 0;
  std::vector<int> nodes;        // In order.
  std::vector<double> start_ns;  // By node, the earliest.
  std::vector<double> slack_ns;  // By node, how much later it could end.
};

CriticalPath FindCriticalPath(const proto::Plan& plan, std::span<const double> node_ns);

// The time of a run in which each of `threads` takes the next ready node whenever it is free.
double ReplaySideBySide(const proto::Plan& plan, std::span<const double> node_ns, int threads);

}  // namespace scull::core
