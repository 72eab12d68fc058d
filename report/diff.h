// Compares two profiles op by op, and tells changes from noise and from the speed of the whole machine.
#pragma once

#include "report/analysis/analysis.h"
#include "report/formats/view.h"

namespace scull::core {

struct Change {
  std::string model;  // Empty unless there are several.
  std::string name;
  std::string source;
  double before_ns = 0;  // In a step of its model. 0 on the side that lacks the op.
  double after_ns = 0;
  double change_ns = 0;  // Beyond the machine's.
  double noise_ns = 0;   // What that would have to pass.
  bool is_significant = false;
};

struct Diff {
  std::vector<std::string> changed_settings;
  double cpu_wait_before = 0;  // Shares of the wall time.
  double cpu_wait_after = 0;
  double before_ns = 0;  // The sums of the ops.
  double after_ns = 0;
  double machine_factor = 1;    // How many times as long the ops took in general.
  std::vector<Change> changes;  // The largest first.

  // Whether the significant changes add up to a loss, and the step or one op lost more than this share of its time.
  bool RegressesBy(double share) const;
};

Diff Compare(const Analysis& before, const Analysis& after);
View DiffView(const Diff& diff);

}  // namespace scull::core
