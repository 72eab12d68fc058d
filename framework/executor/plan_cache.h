#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "framework/compiler/lower.h"

namespace scull::core {

struct PlanCacheLimits {
  size_t graph_bytes = size_t{256} << 20;  // For the graphs other than the one used last.
  size_t binding_bytes = size_t{4} << 20;  // For each graph's bindings other than the one used last.
};

// Compiled graphs and their bindings, dropped in order of last use. Safe from any thread that holds the scope's lock.
class PlanCache {
 public:
  explicit PlanCache(PlanCacheLimits limits) : limits_(limits) {}

  // Graphs that no longer fit the scope's state are dropped on the way.
  std::shared_ptr<const Binding> FindBinding(const Request& request, std::span<const TensorView> feeds,
                                             const Scope& scope);
  // Binds a graph that is already compiled to new shapes, and keeps the binding. Null if none of them fits: there can
  // be several, as a pass may assume things that hold for some shapes only.
  std::shared_ptr<const Binding> BindKnownGraph(const Request& request, std::span<const TensorView> feeds,
                                                const BindOptions& options);
  // Compiles a graph and binds it, and keeps both.
  std::shared_ptr<const Binding> BindNewGraph(FunctionRef<std::unique_ptr<CompiledGraph>()> compile,
                                              std::span<const TensorView> feeds, const BindOptions& options);

  size_t bytes() const;

 private:
  struct Entry {
    std::shared_ptr<const CompiledGraph> compiled;
    std::list<std::shared_ptr<const Binding>> bindings;
    size_t binding_bytes = 0;
  };

  void Add(std::shared_ptr<const Binding> binding);

  const PlanCacheLimits limits_;
  mutable std::mutex mutex_;
  std::list<Entry> entries_;  // These and their bindings are kept with the most recently used first.
  uint64_t checked_epoch_ = 0;
};

}  // namespace scull::core
