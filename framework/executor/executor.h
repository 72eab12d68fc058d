// Joins the compiler and the runtime: for each step it finds or makes a plan, locks the state, and runs the plan.
#pragma once

#include "framework/executor/plan_cache.h"
#include "framework/runtime/workspace_pool.h"
#include "platform/profiler/well_known.h"

namespace scull::core {

struct ExecutorOptions {
  int threads = 0;  // 0 for as many as the process may use.
  PassSet passes;
  Scheduling scheduling = Scheduling::kByCost;
  std::shared_ptr<Device> device;  // Null for the CPU.
  PlanCacheLimits cache_limits;
  bool keep_subnormals = false;
  Precision precision = Precision::kFloat32;
  // For the CPU, in the place of `precision`. It may not change once a step has run.
  std::shared_ptr<const LayerChoices> tuned;
  Replica* replica = nullptr;  // Set for a data-parallel place.
};

// Runs programs on the state in one scope. Any number of threads may call it at once.
class Executor {
 public:
  // The registry and the scope must outlive it.
  Executor(const OpRegistry& registry, Scope& scope, ExecutorOptions options = {});

  // `feeds` are in the order of the request's, and `results` come in the order of its fetches. Tensors already in
  // `results` are reused. After an error the executor stays usable, and a training step has changed no state.
  void Run(const Request& request, std::span<const TensorView> feeds, std::vector<Tensor>& results);

  // The same, for a caller that records the step itself.
  profiler::StepKind RunWithinStep(const Request& request, std::span<const TensorView> feeds,
                                   std::vector<Tensor>& results);

  // Throws whatever Run would throw before it computes anything, and keeps nothing.
  void Check(const Request& request, std::span<const TensorView> feeds);

  // Gives back to the system the working memory that no run is using, with all the process's idle arenas.
  void ShrinkMemory();

  int threads() const { return threads_->threads(); }
  size_t cached_plan_bytes() const { return plans_.bytes() + weights_.bytes(); }

 private:
  class ActiveRun;

  const OpRegistry& registry_;
  Scope& scope_;
  const ExecutorOptions options_;
  const std::shared_ptr<ThreadPool> threads_;
  WeightStore weights_;
  PlanCache plans_;
  WorkspacePool workspaces_;
  std::atomic<uint64_t> ready_for_ = 0;  // The plan and the count of writers for which the state was last found ready.
};

}  // namespace scull::core
