// Rewrites of a graph. Each keeps the nodes in a valid order, and the `origins` of whatever it merges.
#pragma once

#include "framework/compiler/graph/graph.h"
#include "framework/op/op_registry.h"
#include "platform/collective/replica.h"

namespace scull::core {

// The passes that can be switched off. Those that make a graph runnable always run.
struct PassSet {
  bool remove_dead_code = true;
  bool fuse_convolution = true;
  bool fuse_patterns = true;
  bool fuse_matmul = true;
  // The rest work on the flattened program, and need plan_memory. All but fold_constants run for each set of shapes.
  bool fold_constants = true;
  bool fuse_chains = true;
  bool fuse_updates = true;
  bool remove_copies = true;
  bool replay_steps = true;
  bool plan_memory = true;

  // "all", "none", or names with commas between.
  static PassSet Parse(std::string_view text);
  std::string ToString() const;
};

// Drops nodes, and optional outputs, that neither a fetch nor the state depends on.
void RemoveDeadCode(Graph& graph);

// Makes a graph as written that of one replica: weighs its loss, and sums its gradients with the others', and so too
// the statistics of each sync_batch_norm.
//
// A bucket's sum begins as soon as it is full, and is waited for only before the first node that needs a gradient. The
// collective nodes hand a token on, so that every replica runs them in the same order under any schedule.
void AddAllReduces(Graph& graph, std::span<const ValueId> gradients, const OpRegistry& registry, Replica& replica);

// Moves a bias, a batch norm, a residual sum, an activation and scalings by one number into the epilogue of the
// convolution or the GEMM that they follow.
void FuseEpilogues(Graph& graph, EpilogueRule::Engine engine);

// Runs the ops' own rewrites, which make one op of attention, for example. They are for the CPU.
void FusePatterns(Graph& graph, const OpRegistry& registry, std::vector<Rewrite> OpDef::*rewrites);

// Gives each layer on the CPU what `tuned` has for it. If that is null, gives `precision` to those that should gain.
void ChoosePrecisions(Graph& graph, Precision precision, const std::shared_ptr<const LayerChoices>& tuned);

// Inserts a dense copy of each sparse gradient for the ops that take no other.
void Densify(Graph& graph, const OpRegistry& registry);

// Gives each value the layout that its kernels want, and inserts the conversions.
void AssignLayouts(Graph& graph, const OpRegistry& registry);

// Puts each node on the GPU if it can run there, and inserts the copies between the two sides.
void PlaceOnGpu(Graph& graph, const OpRegistry& registry);

// Where an op would overwrite state that it is still reading, makes it write to a temporary that is then copied.
void ProtectState(Graph& graph, const OpRegistry& registry);

// Moves the optimizer's updates, with all that must follow them, after all else.
void DeferUpdates(Graph& graph);

}  // namespace scull::core
