// Steps that took longer than their work needs: for want of a CPU, or now and then.
#include <fmt/core.h>

#include <algorithm>

#include "platform/text.h"
#include "report/analysis/findings.h"

namespace scull::core {
namespace {

// A process that has this much of its CPUs' time is being held up by its own threads.
constexpr double kSaturatedShare = 0.85;
// Among fewer, a slow one is an accident and not a tail.
constexpr uint64_t kLeastStepsForTail = 20;
constexpr uint64_t kLeastSlowSteps = 2;

void FindCpuContention(const Analysis& analysis, Findings& findings) {
  const double wait_ns = analysis.budget[Part::kWaitingForCpu];
  if (wait_ns <= 0) return;
  const proto::Totals::Usage& usage = analysis.usage;
  const int cpus = std::max(analysis.recording().cpu_count(), 1);
  double recorded_ns = 0;
  for (const ProfileFile& file : analysis.files) recorded_ns += static_cast<double>(file.timeline().totals().time_ns());
  const double cpus_used = Share(static_cast<double>(usage.cpu_ns()), recorded_ns);
  Finding finding{
      "cpu_contention", "other processes", wait_ns,
      fmt::format("For this long the thread, or one that it was waiting for, could have run and had no CPU. "
                  "The process got {:.2f} of its {}, ",
                  cpus_used, Count(cpus, "CPU"))};
  if (static_cast<double>(usage.throttled_ns()) > wait_ns / 4) {
    finding.subject = "CPU quota";
    finding.evidence +=
        fmt::format("and its control group ran out of quota {}, for {} in all.",
                    Count(usage.throttled_periods(), "time"), FormatTime(static_cast<double>(usage.throttled_ns())));
    finding.remedy = "Raise the container's CPU limit, or run fewer threads and processes in it.";
  } else if (cpus_used > kSaturatedShare * cpus) {
    // A model's threads only take turns at the same work, which costs nothing. The summary has a note on that.
    if (!analysis.plans.empty() && analysis.plans[0].plan->threads() > cpus) return;
    finding.subject = "its own threads";
    finding.evidence += "so its own threads were in each other's way.";
    finding.remedy =
        "Give it more CPUs. Without them, steps end sooner if the threads that run at once, other libraries' too, "
        "are no more than the CPUs; but no more get done.";
  } else {
    finding.evidence += "so other work on the machine had the rest.";
    finding.remedy =
        "Stop the other work, move it to other CPUs with taskset, or lower its priority with nice. If it has to stay, "
        "use no more threads than it leaves CPUs.";
  }
  findings.push_back(std::move(finding));
}

// "" unless one op took much of the step's extra time.
std::string SlowestStepText(const Analysis& analysis, const ModelTimes& model) {
  if (analysis.ModelOfSlowestStep() != &model) return "";
  const auto [op, ns] = CauseOfSlowestStep(analysis);
  return op == nullptr ? ""
                       : fmt::format(" In the slowest, {} of the extra time was in {}.", FormatTime(ns), LabelOf(*op));
}

void FindLongTail(const Analysis& analysis, const ModelTimes& model, Findings& findings) {
  const StepGroup& steady = model.steps.steady();
  if (!analysis.is_native() || steady.count < kLeastStepsForTail || model.tail.count < kLeastSlowSteps) return;
  findings.push_back(
      {"long_tail", model.name, model.tail.excess_ns,
       fmt::format("{} of the {} steady steps{} took over twice as long as others of their size, and not for want of a "
                   "CPU. The median is {} and the longest {}.{}",
                   model.tail.count, steady.count, analysis.models.size() > 1 ? " of " + model.name : "",
                   FormatTime(steady.p50_ns), FormatTime(steady.max_ns), SlowestStepText(analysis, model)),
       fmt::format("If those steps' inputs make more work, such as a longer loop or more boxes, cap or split them. To "
                   "see each such step, record with --slow_step_ms={:.3g}.",
                   2 * steady.p50_ns / 1e6)});
}

}  // namespace

std::pair<const OpTime*, double> CauseOfSlowestStep(const Analysis& analysis) {
  const ModelTimes* model = analysis.ModelOfSlowestStep();
  if (model == nullptr || analysis.op_times.empty()) return {};
  const auto excess_of = [&](const OpTime& op) {
    // An op of another profiler's may stand for many calls in each step.
    const bool is_in_block = op.parent != nullptr && op.parent->planned.node != nullptr;
    const uint64_t runs = is_in_block ? op.parent->calls : analysis.is_native() ? op.calls : model->all.count;
    const double calls = Share(static_cast<double>(op.calls), static_cast<double>(runs));
    return op.slowest_step_ns - calls * op.median_ns();
  };
  const OpTime& op = *std::ranges::max_element(analysis.op_times, {}, excess_of);
  const double ns = std::min(excess_of(op), model->slowest.excess_ns());
  return ns > model->slowest.excess_ns() / 4 ? std::pair(&op, ns) : std::pair<const OpTime*, double>();
}

void FindDelays(const Analysis& analysis, Findings& findings) {
  FindCpuContention(analysis, findings);
  for (const ModelTimes& model : analysis.models) FindLongTail(analysis, model, findings);
}

}  // namespace scull::core
