#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "framework/compiler/graph/build_graph.h"
#include "framework/compiler/graph/dependencies.h"
#include "framework/compiler/passes/passes.h"
#include "framework/runtime/recorded_plans.h"
#include "platform/profiler/names.h"
#include "platform/stopwatch.h"

namespace scull::core {

struct BlockPlan;
class Replica;

// Moves whenever one of the variables is written.
uint64_t StampOf(const std::vector<const Variable*>& sources);

// A node's weights as its kernel wants them, shared by every binding and every thread.
struct PackedWeights {
  std::vector<const Variable*> sources;
  std::mutex mutex;                          // Held while packing.
  std::atomic<uint64_t> stamp = UINT64_MAX;  // The sum of the sources' write counters when they were packed.
  Memory memory;
  std::vector<Variable*> sole_sources;  // Those that nothing else in the graph reads.

  bool IsCurrent() const { return stamp.load(std::memory_order_acquire) == StampOf(sources); }
};

// What running a node takes, beyond its shapes.
struct Step {
  KernelFunction run = nullptr;  // A dynamic node chooses its kernel as it runs.
  PackFunction pack = nullptr;
  KernelFunction run_unpacked = nullptr;
  JoinFunction join = nullptr;
  // Null if there is nothing to pack, or if the weights can change during a run and so are packed in each.
  std::unique_ptr<PackedWeights> shared_weights;
  bool is_invariant = false;
  bool packs_once = false;  // Its weights are computed, by invariant nodes.
  profiler::NameId name = 0;
  std::vector<int> temporaries;      // The temporary buffers that it uses.
  std::shared_ptr<BlockPlan> block;  // For a node that runs one.
};

struct StateUse {
  Variable* variable;
  int buffer;              // -1 if only its shape is used.
  ValueId initial;         // The version that a run finds, or -1 if it reads none.
  ValueId final;           // The version that a run leaves, or -1 if it writes none.
  bool on_device = false;  // A variable that is only read may have a use on each side.
  const PackedWeights* sole_reader = nullptr;
  bool is_backed_up = false;  // Before each run, since a run that fails may have written it.

  bool IsNeeded() const { return sole_reader == nullptr || !sole_reader->IsCurrent(); }
};

// All that follows from a program, the fetches, and the feeds' names, ranks and types.
struct CompiledGraph {
  Request request;
  Graph graph;
  Dependencies dependencies;
  std::vector<Step> steps;  // By node.
  std::vector<StateUse> states;
  std::vector<ValueId> results;  // In the order of the fetches.
  std::vector<int> feed_buffers;
  std::vector<ValueId> gradients;  // Of the parameters.
  int places = 0;                  // In this process, if the graph is that of a replica.
  bool writes_state = false;
  bool backs_up_state = false;
  bool is_dynamic = false;  // Whether any node is.
  bool has_invariants = false;
  std::vector<const Variable*> invariant_sources;
  size_t bytes = 0;  // Roughly what it holds, packed weights included.
  Stopwatch stages;
  mutable RecordedPlans recorded;

  // Whether the state still has the types that this was compiled for.
  bool FitsState() const;
};

// The graph as written, less its dead code if the passes say so, with its samples inferred.
// Every error that can be known before a run is thrown here. The caller holds the scope's lock, as for BuildGraph.
Graph BuildCheckedGraph(const Request& request, std::span<const TensorView> feeds, const OpRegistry& registry,
                        Scope& scope, const PassSet& passes);

std::unique_ptr<CompiledGraph> Compile(const Request& request, std::span<const TensorView> feeds,
                                       const OpRegistry& registry, Scope& scope, const PassSet& passes,
                                       DeviceKind device, Replica* replica = nullptr);

}  // namespace scull::core
