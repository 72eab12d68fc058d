#pragma once

#include <string>
#include <vector>

#include "framework/tensor.h"

namespace scull::tools {

// Every step's fetches and their LoDs, each stacked along a new first axis.
class History {
 public:
  History(std::vector<std::string> names, int64_t steps) : names_(std::move(names)), steps_(steps) {}

  // Throws if a fetch has changed shape since the first step.
  void Add(int64_t step, const std::vector<core::Tensor>& results);
  // For a run that stops early.
  void EndAfter(int64_t steps);
  const std::vector<core::NamedTensor>& tensors() const { return stacked_; }

 private:
  std::vector<std::string> names_;
  int64_t steps_;
  std::vector<core::NamedTensor> stacked_;
};

// A line for each of its arrays: the name, the type and the first few values.
std::string Summarise(const core::NamedTensor& result);

}  // namespace scull::tools
