// Which values share memory, and so which nodes must wait for which. Nothing else orders a run.
#pragma once

#include <vector>

#include "framework/compiler/graph/graph.h"

namespace scull::core {

// Memory that holds one value and its views, or every version of a persistable variable.
struct Buffer {
  ValueKind kind = ValueKind::kTemporary;
  std::vector<ValueId> values;
  std::vector<int> users;  // The nodes that read or write it, in order.
  bool is_kept = false;    // From run to run, as it holds an invariant.
};

struct Edge {
  // Numbered as in timeline.proto.
  enum class Kind { kReadAfterWrite = 0, kWriteAfterRead = 1, kWriteAfterWrite = 2, kReuse = 3 };

  int from;  // Always the earlier node.
  int to;
  Kind kind;

  bool operator==(const Edge&) const = default;
};

// Sorts them by `to`, and keeps one for each pair of nodes.
void SortAndMerge(std::vector<Edge>& edges);

struct Dependencies {
  std::vector<Buffer> buffers;
  std::vector<int> buffer_of;  // By value; -1 for one whose data no node touches.
  std::vector<Edge> edges;     // Sorted by `to`, at most one for each pair of nodes.
};

// Takes time in proportion to the graph's size.
Dependencies FindDependencies(const Graph& graph);

}  // namespace scull::core
