// Parameters, rearranged once into the form that a kernel reads fastest. Only that kernel knows what the bytes mean.
// They belong to the model: all its plans, for any fetches and shapes, and all threads share one copy.
#pragma once

#include <atomic>

#include "framework/core/scope.h"
#include "framework/plan/plan_template.h"

namespace scull::core {

// Moves whenever one of the variables is written.
inline uint64_t StampOf(std::span<const Variable* const> sources) {
  uint64_t stamp = 0;
  for (const Variable* source : sources) stamp += source->writes();
  return stamp;
}

struct PackedWeights {
  Memory memory;
  std::atomic<uint64_t> stamp = UINT64_MAX;  // Of the sources, when they were packed.
  std::mutex mutex;                          // Held while packing.
  std::shared_ptr<const Attributes> attrs;   // These two are of the op that they are packed for.
  float epsilon = 0;
  size_t source_bytes = 0;

  // Made from `memory` when a call's shapes first gain from it, so the sources need not be read again.
  Memory expanded;
  std::atomic<uint64_t> expanded_stamp = UINT64_MAX;
};

inline bool IsCurrent(const WeightsUse& use) {
  return use.packed->stamp.load(std::memory_order_acquire) == StampOf(use.sources);
}

// A model's packed weights. Each lives as long as some template uses it. Safe from any thread.
class WeightStore {
 public:
  // Gives each of the template's uses the weights that another template has for the same op, or else new ones.
  void Link(PlanTemplate& common);
  // Roughly.
  size_t bytes() const;

 private:
  mutable std::mutex mutex_;
  std::multimap<std::vector<intptr_t>, std::weak_ptr<PackedWeights>> weights_;
};

}  // namespace scull::core
