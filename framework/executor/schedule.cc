#include "framework/executor/schedule.h"

#include <algorithm>
#include <numeric>

#include "platform/team.h"

namespace scull::core {
namespace {

constexpr double kFlopsPerNs = 60;
constexpr double kBytesPerNs = 30;
constexpr double kDispatchNs = 30;
// Order keeps each thread on the rows in its own cache, and needs less memory, so it wins a near tie.
constexpr double kRequiredGain = 1.15;

}  // namespace

double EstimateNs(const Cost& cost) {
  return kDispatchNs +
         std::max(static_cast<double>(cost.flops) / kFlopsPerNs, static_cast<double>(cost.bytes) / kBytesPerNs);
}

std::vector<double> EarliestFinishes(std::span<const double> node_ns, std::span<const Edge> edges) {
  std::vector<double> finishes(node_ns.begin(), node_ns.end());
  for (const Edge& edge : edges)
    finishes[edge.to] = std::max(finishes[edge.to], finishes[edge.from] + node_ns[edge.to]);
  return finishes;
}

bool IsWorthRunningInParallel(std::span<const double> node_ns, std::span<const Edge> edges, int threads) {
  if (threads == 1 || node_ns.empty()) return false;
  std::vector<double> split_ns;
  split_ns.reserve(node_ns.size());
  for (const double ns : node_ns) split_ns.push_back(ns / std::clamp<double>(ns / kSmallestSharedNs, 1, threads));
  const double in_order = std::accumulate(split_ns.begin(), split_ns.end(), 0.0);
  const double critical_path = std::ranges::max(EarliestFinishes(split_ns, edges));
  const double evenly_shared = std::accumulate(node_ns.begin(), node_ns.end(), 0.0) / threads;
  return in_order > kRequiredGain * (std::max(critical_path, evenly_shared) + kSmallestSharedNs);
}

Schedule::Schedule(std::span<const double> node_ns, std::span<const Edge> edges)
    : nodes(node_ns.size()), successors(edges.size()) {
  for (const Edge& edge : edges) {
    ++nodes[edge.from].end_successor;
    ++nodes[edge.to].predecessors;
  }
  int total = 0;
  for (Entry& node : nodes) {
    node.first_successor = total;
    total += std::exchange(node.end_successor, total);
  }
  for (const Edge& edge : edges) successors[nodes[edge.from].end_successor++] = edge.to;

  std::vector<double> longest_tail_ns(node_ns.begin(), node_ns.end());
  for (int index = static_cast<int>(nodes.size()) - 1; index >= 0; --index) {
    Entry& node = nodes[index];
    for (int i = node.first_successor; i < node.end_successor; ++i) {
      longest_tail_ns[index] = std::max(longest_tail_ns[index], node_ns[index] + longest_tail_ns[successors[i]]);
    }
    node.worth_sharing = longest_tail_ns[index] >= kSmallestSharedNs;
    if (node.predecessors == 0) roots.push_back(index);
  }
  std::ranges::reverse(roots);
}

}  // namespace scull::core
