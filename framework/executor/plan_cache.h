// Finds the plan for a request and its feeds' shapes, and makes it if need be. Templates and plans are dropped in order
// of last use.
#pragma once

#include <list>

#include "framework/compiler/compile.h"
#include "framework/runtime/packed_weights.h"

namespace scull::core {

// Each list keeps a few entries whatever their size, so that a huge program is not planned anew when requests
// alternate. Beyond those it keeps what fits its bytes.
struct PlanCacheLimits {
  size_t templates = 4;
  size_t template_bytes = size_t{256} << 20;  // With their plans.
  size_t plans = 8;                           // These two for each template.
  size_t plan_bytes = size_t{4} << 20;
};

// Safe from any thread that holds the scope's lock.
class PlanCache {
 public:
  // All that the references lead to must outlive it.
  struct Setting {
    const OpRegistry& registry;
    Scope& scope;
    WeightStore& weights;
    CompileOptions options;
    PlanCacheLimits limits;
  };

  explicit PlanCache(const Setting& setting) : setting_(setting) {}

  // Null if there is none for these shapes. Templates that no longer fit the scope's state are dropped on the way.
  std::shared_ptr<const Plan> Find(const Request& request, std::span<const TensorView> feeds);
  // Lowers a known template for new shapes. Null if none fits: there can be several for one request, as a pass may
  // assume things that hold for some shapes only.
  std::shared_ptr<const Plan> LowerKnown(const Request& request, std::span<const TensorView> feeds);
  // Compiles a new one, and lowers that. For block 0 the caller holds the scope exclusively.
  std::shared_ptr<const Plan> CompileNew(const Request& request, std::span<const TensorView> feeds);

  // For the profile, about a plan that it has given for these. Comparing passes compiles the program once more.
  PlanNotes Notes(const Request& request, std::span<const TensorView> feeds, bool compares_passes) const;
  // Roughly, and without packed weights.
  size_t bytes() const;

 private:
  struct Entry {
    Request request;
    std::shared_ptr<const PlanTemplate> common;
    std::list<std::shared_ptr<const Plan>> plans;
    size_t plan_bytes = 0;

    size_t bytes() const;
  };

  std::shared_ptr<const Plan> Add(const Request& request, std::shared_ptr<const Plan> plan);

  const Setting setting_;
  mutable std::mutex mutex_;
  std::list<Entry> entries_;  // These and their plans are kept with the most recently used first.
  uint64_t checked_epoch_ = 0;
};

}  // namespace scull::core
