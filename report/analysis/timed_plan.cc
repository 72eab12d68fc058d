#include "report/analysis/timed_plan.h"

#include <algorithm>
#include <queue>
#include <unordered_map>

namespace scull::core {
namespace {

// Edges lead forwards, so program order is a topological one.
std::vector<std::vector<int>> TrueSuccessors(const proto::Plan& plan) {
  std::vector<std::vector<int>> successors(plan.nodes_size());
  for (const proto::Plan::Edge& edge : plan.edges()) {
    if (edge.kind() != proto::Plan::Edge::REUSE && edge.from() < edge.to())
      successors[edge.from()].push_back(static_cast<int>(edge.to()));
  }
  return successors;
}

const OpTime& OutermostOp(const OpTime& op) {
  const OpTime* outermost = &op;
  while (outermost->parent != nullptr && outermost->parent->planned.node != nullptr) outermost = outermost->parent;
  return *outermost;
}

}  // namespace

std::vector<double> TimedPlan::NodeNs(FunctionRef<double(const OpTime&)> call_ns) const {
  std::vector<double> node_ns(ops.size());
  for (size_t node = 0; node < ops.size(); ++node) {
    for (const OpTime* op : ops[node])
      node_ns[node] += call_ns(*op) * static_cast<double>(op->typical_calls) / static_cast<double>(runs);
  }
  return node_ns;
}

std::vector<double> TimedPlan::NodeNs() const {
  return NodeNs([](const OpTime& op) { return op.median_ns(); });
}

std::vector<TimedPlan> TimePlans(const OpTimes& ops) {
  std::vector<TimedPlan> plans;
  std::unordered_map<const proto::Plan*, size_t> index_of;
  for (const OpTime& op : ops) {
    const proto::Plan* plan = op.planned.plan;
    if (plan == nullptr || plan->block() != 0 || op.typical_calls == 0) continue;
    if (index_of.try_emplace(plan, plans.size()).second) plans.push_back({op.timeline, plan});
    plans[index_of[plan]].is_steady |= op.is_steady;
  }
  for (const OpTime& op : ops) {
    const OpTime& outermost = OutermostOp(op);
    const auto index = index_of.find(outermost.planned.plan);
    if (index == index_of.end()) continue;
    TimedPlan& timed = plans[index->second];
    // An aggregate does not know which step a call was in, but a node that runs once was in the first.
    if (op.is_steady != timed.is_steady || (timed.is_steady && outermost.planned.node->invariant())) continue;
    timed.ops.resize(timed.plan->nodes_size());
    timed.ops[outermost.planned.index].push_back(&op);
    timed.total_ns += op.ns();
    if (&op == &outermost) timed.runs = std::max(timed.runs, op.typical_calls);
  }
  std::erase_if(plans, [](const TimedPlan& timed) { return timed.runs == 0; });
  std::ranges::stable_sort(plans, std::greater(), &TimedPlan::total_ns);
  return plans;
}

CriticalPath FindCriticalPath(const proto::Plan& plan, std::span<const double> node_ns) {
  const std::vector<std::vector<int>> successors = TrueSuccessors(plan);
  const int count = plan.nodes_size();
  CriticalPath path{.start_ns = std::vector<double>(count), .slack_ns = std::vector<double>(count)};
  std::vector<int> waits_for(count, -1);
  int last = -1;
  for (int node = 0; node < count; ++node) {
    const double end_ns = path.start_ns[node] + node_ns[node];
    path.work_ns += node_ns[node];
    if (end_ns >= path.length_ns) std::tie(path.length_ns, last) = std::pair(end_ns, node);
    for (const int next : successors[node]) {
      if (end_ns > path.start_ns[next]) std::tie(path.start_ns[next], waits_for[next]) = std::pair(end_ns, node);
    }
  }
  for (int node = count - 1; node >= 0; --node) {
    double latest_end_ns = path.length_ns;
    for (const int next : successors[node])
      latest_end_ns = std::min(latest_end_ns, path.start_ns[next] + path.slack_ns[next]);
    path.slack_ns[node] = std::max(0.0, latest_end_ns - (path.start_ns[node] + node_ns[node]));
  }
  for (; last >= 0; last = waits_for[last]) path.nodes.push_back(last);
  std::ranges::reverse(path.nodes);
  return path;
}

double ReplaySideBySide(const proto::Plan& plan, std::span<const double> node_ns, int threads) {
  const std::vector<std::vector<int>> successors = TrueSuccessors(plan);
  std::vector<int> waiting_for(node_ns.size());
  for (const std::vector<int>& nodes : successors) {
    for (const int next : nodes) ++waiting_for[next];
  }
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int node = 0; node < std::ssize(node_ns); ++node) {
    if (waiting_for[node] == 0) ready.push(node);
  }
  using Running = std::pair<double, int>;  // Its end, and the node.
  std::priority_queue<Running, std::vector<Running>, std::greater<>> running;
  double now_ns = 0;
  while (!ready.empty() || !running.empty()) {
    for (; !ready.empty() && std::ssize(running) < threads; ready.pop())
      running.emplace(now_ns + node_ns[ready.top()], ready.top());
    const auto [end_ns, node] = running.top();
    running.pop();
    now_ns = end_ns;
    for (const int next : successors[node]) {
      if (--waiting_for[next] == 0) ready.push(next);
    }
  }
  return now_ns;
}

}  // namespace scull::core
