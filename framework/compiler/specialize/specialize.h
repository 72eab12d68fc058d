// The steps of Lower, which fit a template to one set of shapes. Each fills its part of the plan, in this order.
#pragma once

#include "framework/plan/plan.h"

namespace scull::core {

// Joins ops with a TileRule across the values that would not stay in the cache. That covers element-wise runs,
// expand-depthwise-project blocks, a squeeze-excite gate with its projection, layer norm and attention.
void FuseTiles(Plan& plan);

// On a device instead: joins neighbouring element-wise calls, where each is the only reader of the one before.
void JoinElementwise(Plan& plan);

// Joins runs of optimizer ops that have enough small parameters for the threads to share, or for one launch.
void FuseUpdates(Plan& plan);

// Puts a buffer inside another, or inside the caller's result, where the op between them would only copy bytes, and
// makes one copy of a chain of transposes, reshapes and slices.
// Aliased buffers share one lifetime. That would order ops that could run in parallel, so a parallel plan aliases
// only fetched results.
void AliasBuffers(Plan& plan, bool is_parallel);

// Gives each buffer its offset, by rehearsing the run in order: a buffer's space is free after its last user, and an op
// overwrites an input that nothing else needs. With the instructions' times, the plan is for a parallel run. Each reuse
// then gets the edges that make it safe, and is made only where the old users should have finished anyway.
void PlanMemory(Plan& plan, std::span<const double> instruction_ns);

// A rough time for a call on one thread. Only the order of magnitude matters.
double EstimateNs(const Cost& cost);

// When each instruction would finish if it started as soon as its predecessors allowed.
std::vector<double> EarliestFinishes(std::span<const double> instruction_ns, std::span<const Edge> edges);

// Whether running independent instructions side by side should beat running them in order, each on all threads.
bool IsWorthRunningInParallel(std::span<const double> instruction_ns, std::span<const Edge> edges, int threads);

Schedule MakeSchedule(std::span<const double> instruction_ns, std::span<const Edge> edges);

StreamPlan PlanStreams(const Plan& plan, int streams);

}  // namespace scull::core
