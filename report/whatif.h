// Predicts a step's time by replaying the recorded graph with other threads, with some ops made faster, or on ranks.
#pragma once

#include <map>
#include <optional>

#include "report/analysis/analysis.h"
#include "report/formats/view.h"
#include "report/scaling.h"

namespace scull::core {

struct Scenario {
  std::optional<int> threads;
  std::map<std::string, double> speedups;  // By an op's type, or a row's name.
  std::optional<int> ranks;                // Each with the recorded batch.
  Interconnect network;
};

// Throws if the profile has no graph, or none of those ops.
View Predict(const Analysis& analysis, const Scenario& scenario);

}  // namespace scull::core
