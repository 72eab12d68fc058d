// The time in which no model ran for want of its caller: between steps, and in a data loader.
#pragma once

#include <deque>
#include <map>
#include <string>

#include "report/analysis/intervals.h"

namespace scull::core {

struct InputWait {
  // From a step of one of a timeline's models to a step of another, or of the same.
  struct Turn {
    const profiler::Timeline* timeline = nullptr;
    int from = profiler::kNoModel;
    int to = profiler::kNoModel;

    auto operator<=>(const Turn&) const = default;
  };
  struct Range {
    double ns = 0;
    bool holds_steps = false;  // Then its name is that of a whole request, and says nothing of the gaps.
    bool is_loader = false;
  };

  double ns = 0;
  uint64_t loader_calls = 0;
  Interval longest;  // Of the gaps between steps.
  // These two are parts of `ns`.
  std::map<Turn, double> turns;
  std::map<std::string, Range> ranges;

  // Of the steps that were kept one by one: their sum, and the time in which any thread ran one.
  double steps_ns = 0;
  double stepping_ns = 0;

  void Add(const InputWait& added);
};

// Finds the gaps in which no thread ran a step. One caller's gap is no loss while another's step runs.
class StepGaps {
 public:
  // Steps within steps are left out.
  void Add(Interval step, int model) { steps_.push_back({step, model}); }

  // Sets all but the ranges and the loader's calls.
  InputWait Finish(const profiler::Timeline& timeline);

 private:
  struct Step {
    Interval interval;
    int model;
  };

  std::deque<Step> steps_;
};

}  // namespace scull::core
