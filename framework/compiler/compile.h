// The compiler's two levels. Compile does all that does not depend on sizes, once. Lower then makes a plan of that for
// each set of shapes, and is cheap, since in OCR nearly every call has a new one.
//
//   Program -> BuildGraph -> passes -> Flatten -> PlanTemplate -> shapes, fusion groups, memory, schedule -> Plan
#pragma once

#include "framework/compiler/graph/build_graph.h"
#include "framework/compiler/passes/passes.h"
#include "framework/plan/plan.h"

namespace scull::core {

enum class Scheduling {
  kByCost,
  kInOrder,   // Instructions run one by one in program order, each on all threads.
  kParallel,  // Instructions run as soon as their edges allow.
};

struct CompileOptions {
  int threads = 1;
  Scheduling scheduling = Scheduling::kByCost;
  PassSet passes;
  bool has_device = false;
  Replica* replica = nullptr;                 // Set for a data-parallel place.
  Precision precision = Precision::kFloat32;  // These two are as in ExecutorOptions.
  std::shared_ptr<const LayerChoices> tuned;
};

// The graph as written, less its dead code if the passes say so, with its samples inferred.
// Every error that can be known before a run is thrown here. The caller holds the scope's lock, as for BuildGraph.
Graph BuildCheckedGraph(const Request& request, std::span<const TensorView> feeds, const OpRegistry& registry,
                        Scope& scope, const PassSet& passes);

std::unique_ptr<PlanTemplate> Compile(const Request& request, std::span<const TensorView> feeds,
                                      const OpRegistry& registry, Scope& scope, const CompileOptions& options);

// Throws if the template cannot take these feeds.
std::shared_ptr<const Plan> Lower(std::shared_ptr<const PlanTemplate> common, std::span<const TensorView> feeds,
                                  const CompileOptions& options);

// The rest are the steps of Compile that fill a flattened template, in their order.

// Which values share a buffer, and so which calls must wait for which.
void FindDependencies(PlanTemplate& common);

// The persistable variables that it uses, those to back up, and those that are packed once for all runs.
void FindStates(PlanTemplate& common);

// The calls whose results follow from shapes, constants and parameters that the program never writes, or, in a
// sub-block, from variables that the block never writes.
void FindInvariants(PlanTemplate& common);

// What each sub-block shares with its surroundings.
void LinkBlocks(PlanTemplate& common, const Program& program, const OpRegistry& registry);

}  // namespace scull::core
