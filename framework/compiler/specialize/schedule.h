#pragma once

#include <span>
#include <vector>

#include "framework/compiler/graph/dependencies.h"
#include "framework/op/op_def.h"

namespace scull::core {

// A rough time for a node on one thread. Only the order of magnitude matters.
double EstimateNs(const Cost& cost);

// When each node would finish if it started as soon as its predecessors allowed. `edges` are sorted by `to`.
std::vector<double> EarliestFinishes(std::span<const double> node_ns, std::span<const Edge> edges);

// Whether running independent nodes side by side should beat running them in order, each on all threads.
bool IsWorthRunningInParallel(std::span<const double> node_ns, std::span<const Edge> edges, int threads);

// The edges in flat arrays, for a run to count down.
struct Schedule {
  struct Entry {
    int first_successor = 0;
    int end_successor = 0;
  };
  struct Successor {
    int node = 0;
    int counter = -1;            // Among `counts`, or -1 if the node waits for nothing else.
    bool worth_sharing = false;  // Whether enough work hangs on the node to pay for handing it to another thread.
  };

  Schedule(std::span<const double> node_ns, std::span<const Edge> edges);

  std::vector<Entry> nodes;
  std::vector<Successor> successors;
  std::vector<Successor> roots;
  std::vector<int> counts;  // The predecessors of each node that has several.
};

}  // namespace scull::core
