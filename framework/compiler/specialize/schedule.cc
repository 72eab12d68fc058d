#include <algorithm>
#include <numeric>
#include <utility>

#include "framework/compiler/specialize/specialize.h"
#include "platform/threads/team.h"

namespace scull::core {
namespace {

constexpr double kFlopsPerNs = 60;
constexpr double kBytesPerNs = 30;
constexpr double kDispatchNs = 30;
constexpr double kCountingDownNs =
    150;  // For each instruction of a parallel run, whose cache lines move between cores.

}  // namespace

double EstimateNs(const Cost& cost) {
  return kDispatchNs +
         std::max(static_cast<double>(cost.flops) / kFlopsPerNs, static_cast<double>(cost.bytes) / kBytesPerNs);
}

std::vector<double> EarliestFinishes(std::span<const double> instruction_ns, std::span<const Edge> edges) {
  std::vector<double> finishes(instruction_ns.begin(), instruction_ns.end());
  for (const Edge& edge : edges)
    finishes[edge.to] = std::max(finishes[edge.to], finishes[edge.from] + instruction_ns[edge.to]);
  return finishes;
}

bool IsWorthRunningInParallel(std::span<const double> instruction_ns, std::span<const Edge> edges, int threads) {
  if (threads == 1 || instruction_ns.empty()) return false;
  std::vector<double> split_ns;
  split_ns.reserve(instruction_ns.size());
  for (const double ns : instruction_ns) split_ns.push_back(ns / std::clamp<double>(ns / kSmallestShardNs, 1, threads));
  const double in_order = std::accumulate(split_ns.begin(), split_ns.end(), 0.0);
  const double critical_path = std::ranges::max(EarliestFinishes(split_ns, edges));
  const double overhead = kCountingDownNs * static_cast<double>(instruction_ns.size());
  const double evenly_shared = std::accumulate(instruction_ns.begin(), instruction_ns.end(), overhead) / threads;
  return in_order > kRequiredGainOverOrder * (std::max(critical_path, evenly_shared) + kSmallestSharedNs);
}

Schedule MakeSchedule(std::span<const double> instruction_ns, std::span<const Edge> edges) {
  Schedule schedule;
  auto& [entries, successors, roots, counts] = schedule;
  entries.resize(instruction_ns.size());
  successors.resize(edges.size());
  std::vector<int> predecessors(entries.size());
  std::vector<double> longest_tail_ns(instruction_ns.begin(), instruction_ns.end());
  for (auto edge = edges.rbegin(); edge != edges.rend(); ++edge) {
    ++entries[edge->from].end_successor;
    ++predecessors[edge->to];
    longest_tail_ns[edge->from] =
        std::max(longest_tail_ns[edge->from], instruction_ns[edge->from] + longest_tail_ns[edge->to]);
  }
  std::vector<Schedule::Successor> as_successor;
  int total = 0;
  for (int index = 0; index < std::ssize(entries); ++index) {
    entries[index].first_successor = total;
    total += std::exchange(entries[index].end_successor, total);
    as_successor.push_back({index, predecessors[index] > 1 ? static_cast<int>(counts.size()) : -1,
                            longest_tail_ns[index] >= kSmallestSharedNs});
    if (predecessors[index] > 1) counts.push_back(predecessors[index]);
    if (predecessors[index] == 0) roots.push_back(as_successor.back());
  }
  for (const Edge& edge : edges) successors[entries[edge.from].end_successor++] = as_successor[edge.to];
  return schedule;
}

}  // namespace scull::core
