#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "framework/compiler/compile.h"
#include "framework/compiler/graph/infer_types.h"
#include "framework/compiler/specialize/memory_plan.h"
#include "framework/compiler/specialize/schedule.h"
#include "framework/compiler/specialize/stream_plan.h"

namespace scull::core {

enum class Scheduling {
  kByCost,
  kInOrder,   // Nodes run one by one in program order, each on all threads.
  kParallel,  // Nodes run as soon as their edges allow.
};

struct BindOptions {
  int threads = 1;
  Scheduling scheduling = Scheduling::kByCost;
  PassSet passes;
  bool has_device = false;
};

// All that follows from a compiled graph and its feeds' shapes. Runs share it, and do not change it.
struct Binding {
  // Throws if the graph cannot take these feeds.
  Binding(std::shared_ptr<const CompiledGraph> compiled_graph, std::span<const TensorView> feeds,
          const BindOptions& bind_options);
  ~Binding();

  bool Fits(std::span<const TensorView> feeds) const;
  // Nothing for a dynamic node.
  Cost CostOf(int node) const;
  // Of all that runs in the node's place.
  Cost CostOfStep(int node) const;
  // Roughly what it holds.
  size_t bytes() const;

  const uint64_t serial;  // Unlike its address, never reused.
  const std::shared_ptr<const CompiledGraph> compiled;
  const BindOptions options;
  Stopwatch stages;
  std::vector<TensorType> feed_types;
  InferredTypes inferred;
  Fusions fusions;
  std::vector<size_t> state_bytes;    // For each of the graph's states, the size of its largest version.
  std::optional<MemoryPlan> memory;   // Without one, buffers come from a pool and go back after their last user.
  std::vector<double> node_ns;        // A rough time for each node by itself.
  bool gauges_help = false;           // Whether its steps are of a length at which other threads may do harm.
  std::optional<StreamPlan> streams;  // Set for a device.
  std::optional<Schedule> schedule;   // Without one, nodes run in order.

  // The serial of the recording that has this plan, above the id that it gave the first node.
  mutable std::atomic<uint64_t> recorded_as = 0;
  mutable bool is_recorded_in_full = false;  // Other plans may then rest on its own, which lasts as long as the graph.
};

}  // namespace scull::core
