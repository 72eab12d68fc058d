// Each model's steps in the order of time, over all the files. Ranks are on one clock.
#pragma once

#include <memory>

#include "report/analysis/analysis.h"
#include "report/formats/json_writer.h"

namespace scull::core {

// The steps that the timeline shows in full, by name: "typical", "first" and "slowest".
using StepWindows = std::map<std::string, Interval>;

class RunSteps {
 public:
  explicit RunSteps(const Analysis& analysis) : analysis_(analysis), by_model_(analysis.models.size()) {}

  // Replay each of the analysis's timelines into this, in order.
  std::unique_ptr<profiler::EventVisitor> Add(const profiler::Timeline& timeline);

  // `model` is an index into the analysis's.
  StepWindows WindowsOf(size_t model) const;
  // Each as [start, length, kind, file]. Of a long run it takes the shortest, the median and the longest of each
  // stretch.
  void Write(size_t model, size_t most_steps, JsonWriter& json) const;

 private:
  class Visitor;
  struct Step {
    Interval time;
    uint32_t kind = 0;
    uint32_t file = 0;
  };

  const Analysis& analysis_;
  std::vector<std::vector<Step>> by_model_;
  uint32_t files_ = 0;
};

}  // namespace scull::core
