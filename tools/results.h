#pragma once

#include <string>
#include <vector>

#include "framework/core/tensor.h"

namespace scull::tools {

// Every step's fetches and their LoDs, each stacked along a new first axis.
class History {
 public:
  History(std::vector<std::string> names, int64_t most_steps) : names_(std::move(names)), most_steps_(most_steps) {}

  // Throws if a fetch has changed shape since the first step.
  void Add(const std::vector<core::Tensor>& results);
  int64_t steps() const { return steps_; }
  // Of the steps that were added.
  const std::vector<core::NamedTensor>& Finish();

 private:
  std::vector<std::string> names_;
  int64_t most_steps_;
  int64_t steps_ = 0;
  std::vector<core::NamedTensor> stacked_;
};

// A line for each of its arrays: the name, the type and the first few values.
std::string Summarise(const core::NamedTensor& result);

}  // namespace scull::tools
