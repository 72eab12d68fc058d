// Predicts data-parallel training on several ranks from the recording of one.
#pragma once

#include <span>

#include "report/analysis/analysis.h"

namespace scull::core {

struct Interconnect {
  double bytes_per_ns = 1.25;  // In and out of each rank at once.
  double latency_ns = 20e3;
};

struct Scaling {
  double gradient_bytes = 0;
  double communication_ns = 0;
  double exposed_ns = 0;
  double straggling_ns = 0;  // Steps vary, and all ranks wait for the slowest.
};

// What a step gains in time if each of `ranks` runs it as recorded. `node_ns` are the times of the plan's nodes.
Scaling PredictScaling(const proto::Plan& plan, std::span<const double> node_ns, const StepGroup& steps, int ranks,
                       const Interconnect& network);

}  // namespace scull::core
