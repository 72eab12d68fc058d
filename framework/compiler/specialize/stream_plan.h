#pragma once

#include <span>
#include <vector>

#include "framework/compiler/specialize/fusions.h"

namespace scull::core {

// Which of a device's streams each node goes to, and the marks that order them. The feeds' uploads come before the
// body and the fetches after it, all on stream 0.
struct StreamPlan {
  static constexpr int kStartMark = 0;

  struct Entry {
    int stream = 0;
    int mark = -1;  // To set after the node.
    std::vector<int> awaits;
  };

  // `edges` are sorted by `to`. With one stream they are not needed.
  StreamPlan(const Graph& graph, const Fusions& fusions, std::span<const Edge> edges, int streams);

  int body_begin = 0;
  int body_end = 0;
  std::vector<Entry> nodes;    // Copies that prepare a node go with it, and a chain with its last.
  std::vector<int> end_marks;  // What stream 0 awaits after the body.
};

}  // namespace scull::core
