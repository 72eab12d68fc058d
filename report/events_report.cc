#include "report/events_report.h"

#include <algorithm>
#include <unordered_map>

#include "platform/error.h"
#include "platform/profiler/names.h"
#include "platform/text.h"
#include "report/event_tree.h"
#include "report/node_source.h"

namespace scull::core {
namespace {

using profiler::State;
using profiler::Timeline;
using profiler::TimelineEvent;

// Full paths grow with the square of the depth. Deeper events count as their ancestor's own time.
constexpr size_t kDeepestRow = 128;

struct SteadySteps {
  std::vector<uint64_t> raw_ns;
  std::vector<uint64_t> corrected_ns;
};

uint64_t Median(std::vector<uint64_t>& values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

class Accumulator final : public profiler::EventVisitor {
 public:
  struct OpenEvent {
    int row = -1;       // -1 if it has none.
    int instance = -1;  // Under AllOpDetail, the row of this single op.
    int children_go_under = EventTree::kRoot;
    uint64_t children_ns = 0;
    uint64_t gpu_ns = 0;
    uint64_t events_before = 0;
  };
  struct Thread {
    EventTree tree;
    std::vector<OpenEvent> open = {OpenEvent()};
    uint64_t events = 0;
  };

  Accumulator(const Timeline& timeline, EventsReport& report, SteadySteps& steady)
      : timeline_(timeline), report_(report), steady_(steady) {
    for (const auto& activity : timeline.device().activities()) {
      LaunchedWork& work = launched_[activity.launch()];
      work.ns += activity.end_ns() - std::min(activity.start_ns(), activity.end_ns());
      ++work.activities;
    }
    report.health.gpu_unattributed += timeline.device().activities_size();
  }

  void Begin(const TimelineEvent& event) override {
    Thread& thread = threads_[event.thread];
    OpenEvent opened{.children_go_under = thread.open.back().children_go_under, .events_before = thread.events++};
    ++report_.health.recorded;
    if (event.name->kind() != proto::EventName::STEP && thread.open.size() <= kDeepestRow) {
      opened.children_go_under = opened.row = thread.tree.Child(opened.children_go_under, event.name->text());
      if (const Instance* instance = InstanceOf(event)) {
        opened.children_go_under = opened.instance = thread.tree.Child(opened.row, instance->name, instance->source);
      }
    }
    thread.open.push_back(opened);
  }

  void End(const TimelineEvent& event) override {
    Thread& thread = threads_[event.thread];
    const OpenEvent closed = thread.open.back();
    thread.open.pop_back();
    const uint64_t host_ns = event.end_ns - event.start_ns;
    thread.open.back().gpu_ns += closed.gpu_ns;
    thread.open.back().children_ns += closed.row >= 0 ? host_ns : closed.children_ns;
    if (!event.finished) ++report_.health.unfinished;
    if (event.name->kind() == proto::EventName::STEP) AddStep(event, thread.events - closed.events_before);
    if (closed.row < 0) return;

    const State state = report_.state;
    const uint64_t total_ns = (state == State::kGpu ? 0 : host_ns) + (state == State::kCpu ? 0 : closed.gpu_ns);
    EventRow call{.calls = 1,
                  .host_ns = host_ns,
                  .self_ns = host_ns - closed.children_ns,
                  .gpu_ns = closed.gpu_ns,
                  .total_ns = total_ns,
                  .min_ns = total_ns,
                  .max_ns = total_ns,
                  .first_end_ns = event.end_ns};
    if (closed.instance >= 0) {
      thread.tree.AddCall(closed.instance, call);
      call.self_ns = 0;
    }
    thread.tree.AddCall(closed.row, call);
  }

  void Launch(uint32_t thread, uint32_t launch, uint64_t /*time_ns*/) override {
    const auto found = launched_.find(launch);
    if (launch == 0 || found == launched_.end() || threads_[thread].open.size() == 1) return;
    threads_[thread].open.back().gpu_ns += found->second.ns;
    report_.health.gpu_unattributed -= found->second.activities;
    launched_.erase(found);
  }

  const std::map<uint32_t, Thread>& threads() const { return threads_; }

 private:
  struct LaunchedWork {
    uint64_t ns = 0;
    uint64_t activities = 0;
  };
  struct Instance {
    std::string name;
    std::string source;
  };

  // "mul0", "mul1" and so on: one name for each op of the program, whichever plans it is in.
  const Instance* InstanceOf(const TimelineEvent& event) {
    if (timeline_.tracer_option() != profiler::TracerOption::kAllOpDetail) return nullptr;
    if (const auto known = instances_.find(event.node); known != instances_.end()) return &known->second;
    const profiler::PlannedNode planned = timeline_.FindNode(event.node);
    if (planned.node == nullptr || planned.node->origins().empty()) return nullptr;
    const std::string source = SourceOf(planned);
    std::map<std::string, size_t>& numbers = instance_numbers_[event.name->text()];
    const size_t number = numbers.try_emplace(planned.plan->program() + source, numbers.size()).first->second;
    return &(instances_[event.node] = {event.name->text() + std::to_string(number), source});
  }

  void AddStep(const TimelineEvent& step, uint64_t events) {
    ++report_.steps.count;
    if (step.outcome != static_cast<uint32_t>(profiler::StepKind::kSteady)) return;
    const uint64_t raw_ns = step.end_ns - step.start_ns;
    const double cost_ns = static_cast<double>(events) * timeline_.recording().event_cost_ns();
    steady_.raw_ns.push_back(raw_ns);
    steady_.corrected_ns.push_back(
        cost_ns >= 0 && cost_ns < static_cast<double>(raw_ns) ? raw_ns - static_cast<uint64_t>(cost_ns) : 0);
  }

  const Timeline& timeline_;
  EventsReport& report_;
  SteadySteps& steady_;
  std::map<uint32_t, Thread> threads_;
  std::unordered_map<uint32_t, LaunchedWork> launched_;
  std::unordered_map<uint32_t, Instance> instances_;  // By node.
  std::map<std::string, std::map<std::string, size_t>> instance_numbers_;
};

void AddTotals(const Timeline& timeline, EventsReport& report) {
  const proto::Totals& totals = timeline.totals();
  report.wall_ns += totals.time_ns();
  report.health.complete &= timeline.complete();
  report.health.dropped += totals.dropped();
  report.health.gpu_dropped += totals.device_dropped();
  report.health.notices.insert(report.health.notices.end(), totals.notices().begin(), totals.notices().end());
}

}  // namespace

EventsReport AnalyseEvents(std::span<const std::string> paths, std::optional<profiler::SortKey> sorted_key) {
  EventsReport report;
  EventTree merged;
  SteadySteps steady;
  for (const std::string& path : paths) {
    const Timeline timeline(path);
    if (&path == paths.data()) {
      report.state = timeline.state();
      report.sorted_key = sorted_key.value_or(profiler::ParseSortKey(timeline.totals().sorted_key()));
    }
    Require(timeline.state() == report.state,
            "{}: was recorded in the state {} and {} in {}; report them one at a time", Printable(path),
            Spelling(timeline.state()), Printable(paths[0]), Spelling(report.state));
    AddTotals(timeline, report);
    Accumulator accumulator(timeline, report, steady);
    timeline.Replay(accumulator);
    for (const auto& [id, thread] : accumulator.threads()) {
      merged.Merge(thread.tree);
      const auto named = timeline.threads().find(id);
      report.threads.push_back({static_cast<uint32_t>(report.threads.size()),
                                named == timeline.threads().end() ? "" : named->second.name(),
                                thread.tree.ToTable(report.sorted_key)});
    }
  }
  report.merged = merged.ToTable(report.sorted_key);
  report.steps.steady = steady.raw_ns.size();
  report.steps.p50_ns = Median(steady.raw_ns);
  report.steps.corrected_p50_ns = Median(steady.corrected_ns);
  return report;
}

}  // namespace scull::core
