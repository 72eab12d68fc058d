#include "framework/compiler/specialize/stream_plan.h"

#include <algorithm>
#include <array>

#include "platform/device.h"

namespace scull::core {
namespace {

constexpr int kNothing = -1;

// For each stream, the last of its nodes that is known to have finished.
using Finished = std::array<int, Device::kStreams>;

// Goes on with the stream of a predecessor if nothing has followed that, and otherwise takes the longest unused.
int ChooseStream(std::span<const int> predecessors, std::span<const int> last_on) {
  for (const int from : predecessors) {
    if (const auto found = std::ranges::find(last_on, from); found != last_on.end()) {
      return static_cast<int>(found - last_on.begin());
    }
  }
  return static_cast<int>(std::ranges::min_element(last_on) - last_on.begin());
}

}  // namespace

StreamPlan::StreamPlan(const Graph& graph, const Fusions& fusions, std::span<const Edge> edges, int streams)
    : nodes(graph.nodes.size()) {
  const auto is_feed = [&](const Node& node) {
    return node.def->type == "feed" && graph.values[node.inputs[0][0]].kind == ValueKind::kFeed;
  };
  body_begin = static_cast<int>(std::ranges::find_if_not(graph.nodes, is_feed) - graph.nodes.begin());
  body_end = static_cast<int>(nodes.size());
  while (body_end > body_begin &&
         (graph.nodes[body_end - 1].def->type == "fetch" || graph.nodes[body_end - 1].prepares_next)) {
    --body_end;
  }
  if (streams == 1) return;

  std::vector<int> runs_at(nodes.size());
  for (int node = body_end - 1; node >= body_begin; --node) {
    runs_at[node] = graph.nodes[node].prepares_next ? runs_at[node + 1] : fusions.RunsAt(node);
  }
  std::vector<std::vector<int>> predecessors(nodes.size());
  for (const Edge& edge : edges) {
    if (edge.from < body_begin || edge.to >= body_end || runs_at[edge.from] == runs_at[edge.to]) continue;
    predecessors[runs_at[edge.to]].push_back(runs_at[edge.from]);
  }

  int marks = kStartMark + 1;
  const auto mark_of = [&](int node) { return nodes[node].mark < 0 ? nodes[node].mark = marks++ : nodes[node].mark; };
  std::vector<int> last_on(streams, kNothing);
  std::vector<Finished> finished_after(nodes.size());
  // Nodes on the host take part too, or an order that passes through one would be lost.
  for (int node = body_begin; node < body_end; ++node) {
    if (runs_at[node] != node) continue;
    std::ranges::sort(predecessors[node], std::greater());
    Entry& entry = nodes[node];
    entry.stream = ChooseStream(predecessors[node], last_on);
    Finished& finished = finished_after[node];
    finished.fill(kNothing);
    if (last_on[entry.stream] != kNothing) {
      finished = finished_after[last_on[entry.stream]];
    } else if (entry.stream != 0) {
      entry.awaits.push_back(kStartMark);
    }
    for (const int from : predecessors[node]) {
      if (finished[nodes[from].stream] >= from) continue;
      entry.awaits.push_back(mark_of(from));
      std::ranges::transform(finished, finished_after[from], finished.begin(),
                             [](int a, int b) { return std::max(a, b); });
    }
    finished[entry.stream] = last_on[entry.stream] = node;
  }
  for (int stream = 1; stream < streams; ++stream) {
    if (last_on[stream] != kNothing) end_marks.push_back(mark_of(last_on[stream]));
  }
}

}  // namespace scull::core
