#include "report/analysis/steps.h"

#include <algorithm>
#include <unordered_map>

#include "platform/profiler/well_known.h"
#include "report/node_source.h"

namespace scull::core {
namespace {

using profiler::StepKind;
using profiler::TimelineEvent;
using Sample = StepCollector::Sample;

class StepVisitor final : public profiler::EventVisitor {
 public:
  StepVisitor(const profiler::Timeline& timeline, std::array<std::deque<Sample>, 4>& samples, StepTimes& times)
      : timeline_(timeline), samples_(samples), times_(times) {}

  void Begin(const TimelineEvent& event) override {
    Thread& thread = threads_[event.thread];
    thread.open.push_back({thread.profiler_ns, event.node});
  }

  void End(const TimelineEvent& event) override {
    Thread& thread = threads_[event.thread];
    const double before_ns = thread.open.back().profiler_ns;
    thread.open.pop_back();
    thread.profiler_ns += static_cast<double>(event.calls()) * timeline_.recording().event_cost_ns();
    if (IsProfilersWork(timeline_, event, thread.open.empty() ? 0 : thread.open.back().node)) {
      thread.profiler_ns += static_cast<double>(event.length_ns());
    }
    if (event.Is(proto::EventName::STEP)) AddStep(event, thread.profiler_ns - before_ns);
  }

  UnusualSteps Finish() {
    // An aggregate knows what its steps cost the profiler only in sum.
    for (Sample* sample : aggregated_)
      sample->profiler_ns = static_cast<float>(aggregated_profiler_ns_ / aggregated_steps_);
    unusual_.unsteady = UnionOf(std::move(unsteady_));
    return std::move(unusual_);
  }

 private:
  struct Open {
    double profiler_ns;
    uint32_t node;
  };
  struct Thread {
    std::vector<Open> open;
    double profiler_ns = 0;
  };

  void AddStep(const TimelineEvent& step, double profiler_ns) {
    if (step.aggregated != nullptr) aggregated_profiler_ns_ += profiler_ns;
    if (step.calls() == 0) return;
    const size_t kind = step.outcome < samples_.size() ? step.outcome : 0;
    const auto ns = static_cast<double>(step.length_ns());
    StepGroup& group = times_.groups[kind];
    group.count += step.calls();
    group.total_ns += ns;
    group.max_ns =
        std::max(group.max_ns, step.aggregated != nullptr ? static_cast<double>(step.aggregated->max_ns()) : ns);
    samples_[kind].push_back(
        {static_cast<float>(ns / static_cast<double>(step.calls())), static_cast<float>(profiler_ns), step.calls()});
    const Interval interval{step.start_ns, step.end_ns};
    if (step.aggregated != nullptr) {
      aggregated_.push_back(&samples_[kind].back());
      aggregated_steps_ += static_cast<double>(step.calls());
    } else if (kind != static_cast<size_t>(StepKind::kSteady)) {
      unsteady_.push_back(interval);
    } else if (interval.length_ns() > unusual_.slowest_steady.length_ns()) {
      unusual_.slowest_steady = interval;
    }
  }

  const profiler::Timeline& timeline_;
  std::array<std::deque<Sample>, 4>& samples_;
  StepTimes& times_;
  std::unordered_map<uint32_t, Thread> threads_;
  std::vector<Interval> unsteady_;
  UnusualSteps unusual_;
  std::vector<Sample*> aggregated_;
  double aggregated_steps_ = 0;
  double aggregated_profiler_ns_ = 0;
};

// The samples are sorted.
double Percentile(const std::deque<Sample>& samples, uint64_t count, double fraction) {
  double rank = fraction * static_cast<double>(count);
  for (const Sample& sample : samples) {
    if ((rank -= static_cast<double>(sample.count)) < 0) return sample.ns;
  }
  return 0;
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

const char* NameOfStepKind(uint32_t outcome) {
  constexpr std::array kNames = {"failed", "steady", "new-shape", "cold"};
  return kNames[outcome < kNames.size() ? outcome : 0];
}

UnusualSteps StepCollector::Add(const profiler::Timeline& timeline) {
  StepVisitor visitor(timeline, samples_, times_);
  timeline.Replay(visitor);
  return visitor.Finish();
}

StepTimes StepCollector::Finish() {
  for (size_t kind = 0; kind < samples_.size(); ++kind) {
    std::deque<Sample> samples = std::move(samples_[kind]);
    StepGroup& group = times_.groups[kind];
    std::ranges::sort(samples, {}, &Sample::ns);
    group.p50_ns = std::min(Percentile(samples, group.count, 0.5), group.max_ns);
    group.p75_ns = std::min(Percentile(samples, group.count, 0.75), group.max_ns);
    group.p90_ns = std::min(Percentile(samples, group.count, 0.9), group.max_ns);
    group.p99_ns = std::min(Percentile(samples, group.count, 0.99), group.max_ns);
    for (Sample& sample : samples) sample.ns = std::max(0.0F, sample.ns - sample.profiler_ns);
    std::ranges::sort(samples, {}, &Sample::ns);
    group.corrected_p50_ns = std::min(Percentile(samples, group.count, 0.5), group.p50_ns);
  }
  return times_;
}

}  // namespace scull::core
