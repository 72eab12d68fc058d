// Time in which the executor, its threads or the GPU had nothing to do.
#include <fmt/core.h>

#include <algorithm>

#include "platform/text.h"
#include "report/analysis/find_input_wait.h"
#include "report/analysis/findings.h"

namespace scull::core {
namespace {

// Handing work to another thread takes microseconds, so a shorter step gains nothing by it.
constexpr double kShortestStepToShareNs = 500e3;
// Every model has some small ops. Threads count as idle when they are for this much of the ops' time.
constexpr double kLeastIdleShare = 0.75;
// With more steps than this under way on average, their callers keep the cores busy themselves.
constexpr double kMostStepsAtOnce = 1.25;

struct ThreadUse {
  double all_ns = 0;
  double alone_ns = 0;
  double at_stake_ns = 0;
  int cores = 1;
  std::map<std::string, double> alone_by_type;
};

std::map<const ModelTimes*, ThreadUse> ThreadUseByModel(const Analysis& analysis) {
  std::map<const ModelTimes*, ThreadUse> by_model;
  for (const OpTime& op : analysis.op_times) {
    const ModelTimes* model = analysis.ModelOf(op);
    if (model == nullptr || op.planned.plan->device() != "cpu" || CoresOf(op) == 1) continue;
    // Where shapes keep changing, most plans run only once, and a cold step is a small part of those.
    const bool is_mostly_warm =
        model->steps.of(profiler::StepKind::kNewShape).count > model->steps.of(profiler::StepKind::kCold).count;
    if (!op.is_steady && (!is_mostly_warm || op.planned.node->invariant())) continue;
    ThreadUse& use = by_model[model];
    use.cores = std::max(use.cores, CoresOf(op));
    use.all_ns += op.typical_host_ns;
    if (op.planned.plan->parallel()) continue;
    double ns = op.typical_host_ns;
    for (const auto& [lanes, loops] : op.loops) ns -= lanes > 1 ? loops.ns : 0;
    use.alone_ns += ns;
    use.at_stake_ns += ns * (1 - 1.0 / CoresOf(op));
    use.alone_by_type[op.type()] += ns;
  }
  return by_model;
}

void FindIdleThreads(const Analysis& analysis, Findings& findings) {
  const InputWait& wait = analysis.budget.input_wait;
  if (wait.steps_ns > kMostStepsAtOnce * wait.stepping_ns ||
      analysis.events.steps.steady().total_ns > analysis.budget.wall_ns) {
    return;
  }
  std::map<const ModelTimes*, ThreadUse> idle = ThreadUseByModel(analysis);
  std::erase_if(idle, [](const auto& entry) {
    const auto& [model, use] = entry;
    return model->all.p50_ns < kShortestStepToShareNs || use.alone_by_type.empty() ||
           use.alone_ns < kLeastIdleShare * use.all_ns;
  });
  if (idle.empty()) return;
  const auto& [model, use] =
      *std::ranges::max_element(idle, {}, [](const auto& entry) { return entry.second.at_stake_ns; });
  double at_stake_ns = 0;
  std::vector<std::string> others;
  for (const auto& [other, others_use] : idle) {
    at_stake_ns += others_use.at_stake_ns;
    if (other != model) others.push_back(other->name);
  }
  const auto longest = std::ranges::max_element(use.alone_by_type, {}, [](const auto& type) { return type.second; });
  const bool has_several = analysis.models.size() > 1;
  findings.push_back(
      {"idle_threads", Count(use.cores, "thread") + (has_several ? " in " + model->name : ""), at_stake_ns,
       fmt::format("For {} of the ops' time{}, one thread of {} was working, most of all in {}. The ops are small or "
                   "serial, and wait for each other.{}",
                   PercentText(Share(use.alone_ns, use.all_ns)), has_several ? " in " + model->name : "", use.cores,
                   longest->first, others.empty() ? "" : fmt::format(" So it is in {}.", QuoteAll(others, 3))),
       "Use a larger batch, or use --threads=1 and run one request on each core."});
}

void FindIdleGpu(const Analysis& analysis, Findings& findings) {
  const GpuTimes::Starved& gpu = analysis.gpu.starved();
  double host_work_ns = 0;
  for (const auto& [cause, ns] : gpu.host_work_ns) host_work_ns += ns;
  if (gpu.launching_ns + host_work_ns <= gpu.busy_ns) return;
  const std::string evidence = fmt::format("The GPU worked for {}, and was idle for {}", FormatTime(gpu.busy_ns),
                                           FormatTime(std::max(gpu.launching_ns, host_work_ns)));
  if (gpu.launching_ns >= host_work_ns) {
    findings.push_back(
        {"idle_gpu", "GPU", gpu.launching_ns, evidence + " in short gaps between launches.",
         fmt::format("Give it more with each launch: use a larger batch, and {} less often. A very small "
                     "model is faster on the CPU.",
                     analysis.is_native() ? "fetch" : "read results back")});
    return;
  }
  const auto& [cause, ns] =
      *std::ranges::max_element(gpu.host_work_ns, {}, [](const auto& entry) { return entry.second; });
  findings.push_back({"idle_gpu", "GPU", host_work_ns,
                      fmt::format("{} in long gaps that recur. For {} of that the host was mostly in {}.", evidence,
                                  FormatTime(ns), Quote(cause)),
                      "Move that work to the GPU, or do it on another thread while the GPU runs."});
}

}  // namespace

void FindIdleness(const Analysis& analysis, Findings& findings) {
  FindInputWait(analysis, findings);
  FindIdleThreads(analysis, findings);
  FindIdleGpu(analysis, findings);
}

}  // namespace scull::core
