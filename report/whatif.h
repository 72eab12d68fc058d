// Predicts a step's time by replaying the recorded graph with other threads, or with some ops made faster.
#pragma once

#include <map>
#include <optional>

#include "report/analysis/analysis.h"
#include "report/formats/view.h"

namespace scull::core {

struct Scenario {
  std::optional<int> threads;
  std::map<std::string, double> speedups;  // By an op's type, or a row's name.
};

// Throws if the profile has no graph, or none of those ops.
View Predict(const Analysis& analysis, const Scenario& scenario);

}  // namespace scull::core
