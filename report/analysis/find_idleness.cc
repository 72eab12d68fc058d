// Time in which the executor, its threads or the GPU had nothing to do.
#include <fmt/core.h>

#include <algorithm>

#include "platform/text.h"
#include "report/analysis/findings.h"

namespace scull::core {
namespace {

// Handing work to another thread takes microseconds, so nothing shorter than these can be won back.
constexpr double kShortestInputWaitNs = 20e3;
constexpr double kShortestStepToShareNs = 500e3;
// Every model has some small ops. Threads count as idle when they are for this much of the ops' time.
constexpr double kLeastIdleShare = 0.75;

void FindInputWait(const Analysis& analysis, Findings& findings) {
  const Budget& budget = analysis.budget;
  const double each_ns = Share(budget.input_wait_ns, static_cast<double>(analysis.events.steps.count()));
  if (each_ns < kShortestInputWaitNs) return;
  Finding finding{"input_wait", "between steps", budget.input_wait_ns,
                  fmt::format("The executor waited for its caller, about {} a step.", FormatTime(each_ns)),
                  "Prepare the next input on another thread while a step runs, or keep the inputs in memory."};
  const auto longest =
      std::ranges::max_element(budget.input_ranges, {}, [](const auto& range) { return range.second; });
  if (longest != budget.input_ranges.end() && longest->second > budget.input_wait_ns / 4) {
    finding.subject = longest->first;
    finding.evidence += fmt::format(" The event {} took {} in all.", longest->first, FormatTime(longest->second));
  } else {
    finding.evidence += " No event covers most of it: put a RecordEvent around what happens there.";
  }
  findings.push_back(std::move(finding));
}

void FindIdleThreads(const Analysis& analysis, Findings& findings) {
  const StepTimes& steps = analysis.events.steps;
  // Callers that run steps side by side keep the cores busy themselves.
  if (steps.steady().p50_ns < kShortestStepToShareNs || steps.steady().total_ns > analysis.budget.wall_ns) return;
  double all_ns = 0;
  double alone_ns = 0;
  int cores = 1;
  std::map<std::string, double> alone_by_type;
  for (const OpTime& op : analysis.op_times) {
    if (op.planned.plan == nullptr || op.planned.plan->device() != "cpu" || !op.is_steady || CoresOf(op) == 1) continue;
    cores = std::max(cores, CoresOf(op));
    all_ns += op.typical_host_ns;
    if (op.planned.plan->parallel()) continue;
    double ns = op.typical_host_ns;
    for (const auto& [lanes, loops] : op.loops) ns -= lanes > 1 ? loops.ns : 0;
    alone_ns += ns;
    alone_by_type[op.type()] += ns;
  }
  if (alone_by_type.empty() || alone_ns < kLeastIdleShare * all_ns) return;
  const auto longest = std::ranges::max_element(alone_by_type, {}, [](const auto& type) { return type.second; });
  findings.push_back(
      {"idle_threads", Count(cores, "thread"), alone_ns * (1 - 1.0 / cores),
       fmt::format(
           "For {} of the ops' time, one thread of {} was working, most of all in {}. The ops are small or serial, and "
           "wait for each other.",
           PercentText(Share(alone_ns, all_ns)), cores, longest->first),
       "Use a larger batch, or use --threads=1 and run one request on each core."});
}

void FindIdleGpu(const Analysis& analysis, Findings& findings) {
  const GpuTimes& gpu = analysis.gpu;
  if (gpu.idle_ns() <= gpu.busy_ns()) return;
  double explained_ns = 0;
  for (const Finding& finding : findings) explained_ns += finding.kind == "input_wait" ? finding.at_stake_ns : 0;
  for (const OpTime& op : analysis.op_times) {
    if (op.planned.node != nullptr && op.planned.node->role() == proto::Plan::Node::HOST_FALLBACK)
      explained_ns += op.host_ns;
  }
  for (const Finding& finding : findings)
    explained_ns += finding.kind == "cold_start" && finding.subject != "first step" ? finding.at_stake_ns : 0;
  findings.push_back({"idle_gpu", "GPU", gpu.idle_ns() - explained_ns,
                      fmt::format("Between its first and last activity the GPU was idle for {}, and worked for {}.",
                                  FormatTime(gpu.idle_ns()), FormatTime(gpu.busy_ns())),
                      "Give it more with each launch: use a larger batch, and fetch less often. A very small model is "
                      "faster on the CPU."});
}

}  // namespace

void FindIdleness(const Analysis& analysis, Findings& findings) {
  FindInputWait(analysis, findings);
  FindIdleThreads(analysis, findings);
  FindIdleGpu(analysis, findings);
}

}  // namespace scull::core
