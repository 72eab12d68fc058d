// The time of each model that a process ran. Steps are compared only with those of their own model and size.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "report/analysis/budget.h"
#include "report/analysis/steps.h"

namespace scull::core {

// Warm steps whose feeds are of about one size.
struct SizeGroup {
  const proto::Plan* smallest = nullptr;
  const proto::Plan* largest = nullptr;
  StepGroup steps;
  double ns_per_element = 0;  // The median, over all of the feeds' elements.
};

// A warm step, beside the median of its like: those with the same shapes, or if they are few, with about that size.
struct SlowStep {
  const StepSample* sample = nullptr;
  double like_ns = 0;

  double excess_ns() const { return sample != nullptr ? sample->ns - like_ns : 0; }
};

// The steady steps that took over twice as long as their like, not counting any wait for a CPU.
struct Tail {
  uint64_t count = 0;
  double excess_ns = 0;
};

struct ModelTimes {
  std::string name;  // No other model has it. Empty for the steps that are of no known model.
  std::string path;
  StepTimes steps;
  StepGroup all;     // The steps of every kind. Its percentiles are of the warm ones, if there are any.
  double share = 0;  // Of the time in all models' steps.
  PartTimes parts{};
  PartTimes unsettled_parts{};  // See Budgets.
  std::vector<const StepSample*> samples;
  std::vector<SizeGroup> sizes;  // From the smallest up. Empty unless its warm steps had several shapes.
  SlowStep slowest;
  Tail tail;

  double part(Part which) const { return parts[static_cast<size_t>(which)]; }
};

// Makes the names distinct, by adding what their paths differ in.
void NameApart(std::span<ModelTimes> models);

// Fills in all that follows from the model's samples and its totals by kind.
void Summarise(ModelTimes& model);

// The index of the model that a user means by a name, a path or a part of one. Throws, with the choices, otherwise.
size_t ChooseModel(std::span<const ModelTimes> models, const std::string& wanted);

double ElementsFed(const proto::Plan& plan);

}  // namespace scull::core
