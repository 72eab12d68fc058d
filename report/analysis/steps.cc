#include "report/analysis/steps.h"

#include <algorithm>

#include "platform/profiler/well_known.h"
#include "report/node_source.h"

namespace scull::core {
namespace {

using profiler::StepKind;
using profiler::TimelineEvent;

class StepVisitor final : public Measure<Steps> {
 public:
  explicit StepVisitor(const profiler::Timeline& timeline)
      : timeline_(timeline), event_cost_ns_(timeline.recording().event_cost_ns()) {
    steps_.totals.resize(timeline.models().size() + 1);
  }

  void Begin(const TimelineEvent& event) override {
    Thread& thread = threads_[event.thread];
    thread.open_nodes.push_back(event.node);
    if (event.Is(proto::EventName::STEP)) {
      thread.open_steps.push_back({thread.profiler_ns, thread.cpu_wait_ns});
    } else if (event.planned.plan != nullptr && !thread.open_steps.empty() &&
               thread.open_steps.back().plan == nullptr) {
      thread.open_steps.back().plan = event.planned.plan;
    }
  }

  void End(const TimelineEvent& event) override {
    Thread& thread = threads_[event.thread];
    thread.open_nodes.pop_back();
    thread.profiler_ns += static_cast<double>(event.calls()) * event_cost_ns_ * (event.follows_at_once ? 0.5 : 1);
    if (event.Is(proto::EventName::OP)) return;
    const auto ns = static_cast<double>(event.length_ns());
    if (IsProfilersWork(timeline_, event, thread.open_nodes.back())) thread.profiler_ns += ns;
    if (IsCpuWait(event)) thread.cpu_wait_ns += ns;
    if (!event.Is(proto::EventName::STEP)) return;
    const OpenStep before = thread.open_steps.back();
    thread.open_steps.pop_back();
    AddStep(event, {thread.profiler_ns - before.profiler_ns, thread.cpu_wait_ns - before.cpu_wait_ns, before.plan});
  }

  Steps Finish() override {
    // An aggregate knows what its steps cost the profiler only in sum.
    for (StepSample* sample : aggregated_) {
      const Aggregated& sum = aggregated_by_model_[sample->model];
      sample->profiler_ns = static_cast<float>(sum.profiler_ns / sum.steps);
    }
    steps_.unusual.unsteady = UnionOf(std::move(steps_.unusual.unsteady));
    return std::move(steps_);
  }

 private:
  struct OpenStep {
    double profiler_ns;
    double cpu_wait_ns;
    const proto::Plan* plan = nullptr;
  };
  struct Thread {
    std::vector<uint32_t> open_nodes = {0};
    std::vector<OpenStep> open_steps;
    double profiler_ns = 0;
    double cpu_wait_ns = 0;
  };
  struct Aggregated {
    double steps = 0;
    double profiler_ns = 0;
  };

  void AddStep(const TimelineEvent& step, const OpenStep& within) {
    const bool is_kept = step.aggregated == nullptr;
    if (!is_kept) aggregated_by_model_[step.model].profiler_ns += within.profiler_ns;
    if (step.calls() == 0) return;
    const bool is_known = step.outcome < static_cast<uint32_t>(kRunningStep);
    const StepKind kind = !step.finished ? kRunningStep
                          : is_known     ? static_cast<StepKind>(step.outcome)
                                         : StepKind::kFailed;
    const auto ns = static_cast<double>(step.length_ns());
    AddTotals({.count = step.calls(),
               .total_ns = ns,
               .max_ns = is_kept ? ns : static_cast<double>(step.aggregated->max_ns())},
              steps_.totals[step.model + 1].groups[static_cast<size_t>(kind)]);
    StepSample& sample = steps_.samples.emplace_back(
        StepSample{static_cast<float>(ns / static_cast<double>(step.calls())), static_cast<float>(within.profiler_ns),
                   static_cast<float>(is_kept ? within.cpu_wait_ns : 0), kind, step.model, step.calls(),
                   is_kept ? step.start_ns : UINT64_MAX, is_kept ? within.plan : nullptr});
    if (!is_kept) {
      aggregated_.push_back(&sample);
      aggregated_by_model_[step.model].steps += static_cast<double>(step.calls());
    } else if (kind != StepKind::kSteady) {
      steps_.unusual.unsteady.push_back({step.start_ns, step.end_ns});
    }
  }

  const profiler::Timeline& timeline_;
  const double event_cost_ns_;
  Steps steps_;
  PerThread<Thread> threads_;
  std::vector<StepSample*> aggregated_;
  std::map<int, Aggregated> aggregated_by_model_;
};

struct Weighted {
  float ns;
  uint64_t count;
};

// Reorders them. The fractions rise.
std::array<double, 4> PercentilesOf(std::vector<Weighted>& times, std::span<const double> fractions) {
  double count = 0;
  for (const Weighted& time : times) count += static_cast<double>(time.count);
  std::array<double, 4> percentiles{};
  size_t found = 0;
  // Without aggregates each sample is one step, and a million of them need not be sorted.
  if (!times.empty() && count == static_cast<double>(times.size())) {
    for (auto from = times.begin(); found < fractions.size(); ++found) {
      const auto at = times.begin() + static_cast<int64_t>(fractions[found] * count);
      std::ranges::nth_element(std::exchange(from, at), at, times.end(), {}, &Weighted::ns);
      percentiles[found] = at->ns;
    }
    return percentiles;
  }
  std::ranges::sort(times, {}, &Weighted::ns);
  double seen = 0;
  for (const Weighted& time : times) {
    seen += static_cast<double>(time.count);
    for (; found < fractions.size() && seen > fractions[found] * count; ++found) percentiles[found] = time.ns;
  }
  return percentiles;
}

}  // namespace

std::vector<Interval> UnionOf(std::vector<Interval> intervals) {
  std::ranges::sort(intervals, {}, &Interval::start_ns);
  std::vector<Interval> merged;
  for (const Interval& next : intervals) {
    if (merged.empty() || next.start_ns > merged.back().end_ns) merged.push_back(next);
    merged.back().end_ns = std::max(merged.back().end_ns, next.end_ns);
  }
  return merged;
}

bool UnusualSteps::IsUnsteadyAt(uint64_t ns) const {
  const auto after = std::ranges::upper_bound(unsteady, ns, {}, &Interval::start_ns);
  return after != unsteady.begin() && std::prev(after)->Contains(ns);
}

uint64_t StepTimes::count() const {
  uint64_t count = 0;
  for (const StepGroup& group : groups) count += group.count;
  return count;
}

const char* NameOfStepKind(uint32_t kind) {
  constexpr std::array kNames = {"failed", "steady", "new-shape", "cold", "running"};
  return kNames[kind < kNames.size() ? kind : 0];
}

std::unique_ptr<Measure<Steps>> MeasureSteps(const profiler::Timeline& timeline) {
  return std::make_unique<StepVisitor>(timeline);
}

void AddTotals(const StepGroup& added, StepGroup& group) {
  group.count += added.count;
  group.total_ns += added.total_ns;
  group.max_ns = std::max(group.max_ns, added.max_ns);
}

void SetPercentiles(const std::vector<const StepSample*>& samples, StepGroup& group) {
  constexpr std::array kFractions = {0.5, 0.75, 0.9, 0.99};
  std::vector<Weighted> times;
  times.reserve(samples.size());
  for (const StepSample* sample : samples) times.push_back({sample->ns, sample->count});
  std::array<double, 4> found = PercentilesOf(times, kFractions);
  for (double& ns : found) ns = std::min(ns, group.max_ns);
  std::tie(group.p50_ns, group.p75_ns, group.p90_ns, group.p99_ns) = std::tuple_cat(found);
  for (size_t i = 0; i < samples.size(); ++i)
    times[i] = {std::max(0.0F, samples[i]->ns - samples[i]->profiler_ns), samples[i]->count};
  group.corrected_p50_ns = std::min(PercentilesOf(times, std::span(kFractions).first(1))[0], group.p50_ns);
  group.unhindered_p50_ns = group.corrected_p50_ns;
  if (std::ranges::none_of(samples, [](const StepSample* sample) { return sample->cpu_wait_ns > 0; })) return;
  for (size_t i = 0; i < samples.size(); ++i)
    times[i] = {std::max(0.0F, samples[i]->ns - samples[i]->profiler_ns - samples[i]->cpu_wait_ns), samples[i]->count};
  group.unhindered_p50_ns = std::min(PercentilesOf(times, std::span(kFractions).first(1))[0], group.corrected_p50_ns);
}

}  // namespace scull::core
