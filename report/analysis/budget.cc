#include "report/analysis/budget.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <unordered_map>

#include "platform/device.h"
#include "platform/profiler/well_known.h"
#include "report/node_source.h"

namespace scull::core {
namespace {

using profiler::TimelineEvent;
using Name = proto::EventName;

// Going from one op to the next takes far less. A longer gap was spent on something that nobody recorded.
constexpr double kLongestDispatchNs = 3000;

const std::map<std::string_view, Part> kPartsByName = {{profiler::kCompileName, Part::kCompiling},
                                                       {profiler::kBindName, Part::kBinding},
                                                       {profiler::kPackName, Part::kPacking},
                                                       {profiler::kWaitName, Part::kWaiting},
                                                       {profiler::kCpuWaitName, Part::kWaitingForCpu},
                                                       {profiler::kPlaceWaitName, Part::kCommunication},
                                                       {profiler::kRankWaitName, Part::kCommunication},
                                                       {profiler::kBroadcastName, Part::kCommunication},
                                                       {profiler::kDeviceWaitName, Part::kWaitingForGpu},
                                                       {profiler::kDeviceStartName, Part::kGpuSetUp},
                                                       {profiler::kCaptureName, Part::kGpuSetUp},
                                                       {profiler::kAlgorithmName, Part::kGpuSetUp},
                                                       {profiler::kReplayName, Part::kGpuCalls},
                                                       {profiler::kPrepareName, Part::kDispatch},
                                                       {profiler::kInitLocalVarsName, Part::kMemory},
                                                       {profiler::kEagerDeletionName, Part::kMemory},
                                                       {profiler::kPrepareDataName, Part::kOpPreparation},
                                                       {profiler::kInferShapeName, Part::kOpPreparation},
                                                       {kUploadEventName, Part::kTransfers},
                                                       {kDownloadEventName, Part::kTransfers}};

struct Open {
  Part part;
  uint32_t node = 0;
  bool in_step = false;
  double children_ns = 0;
  uint64_t covered_to_ns = 0;
  double long_gaps_ns = 0;
};

struct Thread {
  std::vector<Open> open = {{Part::kOutsideSteps}};
  Budget budget;
  double steps_ns = 0;
  double cpu_wait_outside_ns = 0;
  uint64_t first_step_ns = UINT64_MAX;
  uint64_t last_step_ns = 0;
  std::unordered_map<const Name*, double> input_ranges;
};

class BudgetVisitor final : public Measure<Budgets> {
 public:
  explicit BudgetVisitor(const profiler::Timeline& timeline)
      : timeline_(timeline), by_model_(timeline.models().size()) {}

  void Begin(const TimelineEvent& event) override {
    Thread& thread = threads_[event.thread];
    Open& outer = thread.open.back();
    NoteGap(outer, event.start_ns);
    thread.open.push_back({PartOf(event, outer), event.node, outer.in_step || event.Is(Name::STEP), 0, event.start_ns});
  }

  void End(const TimelineEvent& event) override {
    Thread& thread = threads_[event.thread];
    Open closed = thread.open.back();
    thread.open.pop_back();
    Open& outer = thread.open.back();
    const auto ns = static_cast<double>(event.length_ns());
    outer.children_ns += ns;
    outer.covered_to_ns = event.end_ns;
    const double own_ns = ns - closed.children_ns;
    // About half of what an event costs falls between its two readings of the clock.
    const double half_cost_ns = static_cast<double>(event.calls()) * timeline_.recording().event_cost_ns() / 2;
    const auto add = [&](Part part, double added_ns, bool is_in_step) {
      thread.budget[part] += added_ns;
      if (is_in_step && event.model != profiler::kNoModel)
        by_model_[event.model][static_cast<size_t>(part)] += added_ns;
    };
    add(closed.part, own_ns - half_cost_ns, closed.in_step);
    add(Part::kProfiler, half_cost_ns, closed.in_step);
    add(outer.part, -half_cost_ns, outer.in_step);
    add(Part::kProfiler, half_cost_ns, outer.in_step);
    if (closed.part == Part::kWaitingForCpu && !closed.in_step) thread.cpu_wait_outside_ns += own_ns;
    if (closed.part == Part::kRanges) AddRange(event, closed, own_ns, thread);
    if (!event.Is(Name::STEP)) return;

    NoteGap(closed, event.end_ns);
    const double unexplained_ns = std::min(closed.long_gaps_ns, std::max(own_ns, 0.0));
    add(closed.part, -unexplained_ns, true);
    add(Part::kUnexplained, unexplained_ns, true);
    if (!outer.in_step) thread.steps_ns += ns;
    thread.first_step_ns = std::min(thread.first_step_ns, event.aggregated != nullptr ? 0 : event.start_ns);
    thread.last_step_ns =
        std::max(thread.last_step_ns, event.aggregated != nullptr ? timeline_.totals().time_ns() : event.end_ns);
  }

  Budgets Finish() override {
    for (PartTimes& parts : by_model_) {
      for (double& ns : parts) ns = std::max(ns, 0.0);
    }
    return {OfBusiestThread(), std::move(by_model_)};
  }

 private:
  Budget OfBusiestThread() {
    Thread none;
    Thread* busiest = &none;
    for (auto& [id, thread] : threads_.all()) {
      const auto load = [](const Thread& of) { return std::pair(of.steps_ns, of.open[0].children_ns); };
      if (load(thread) > load(*busiest)) busiest = &thread;
    }
    Budget budget = std::move(busiest->budget);
    const double in_events_ns = busiest->open[0].children_ns;
    if (timeline_.is_of_one_model()) {
      budget.wall_ns = in_events_ns;
      Balance(budget);
      return budget;
    }
    budget.wall_ns = std::max(static_cast<double>(timeline_.totals().time_ns()), in_events_ns);
    budget[Part::kOutsideSteps] += budget.wall_ns - in_events_ns;
    const auto paused_ns = static_cast<double>(timeline_.totals().paused_ns());
    for (const Part part : {Part::kOutsideSteps, Part::kRanges}) {
      const double moved_ns = std::min(paused_ns - budget[Part::kPaused], std::max(budget[part], 0.0));
      budget[part] -= moved_ns;
      budget[Part::kPaused] += moved_ns;
    }
    if (busiest->steps_ns == 0) {
      budget[Part::kUnexplained] += std::exchange(budget[Part::kOutsideSteps], 0);
    } else {
      budget.input_wait_ns += std::max(0.0, static_cast<double>(busiest->last_step_ns - busiest->first_step_ns) -
                                                busiest->steps_ns - paused_ns - busiest->cpu_wait_outside_ns);
    }
    for (const auto& [name, ns] : busiest->input_ranges) budget.input_ranges[name->text()] += ns;
    Balance(budget);
    return budget;
  }

  static void NoteGap(Open& open, uint64_t until_ns) {
    const auto gap_ns = static_cast<double>(until_ns - std::min(open.covered_to_ns, until_ns));
    if (gap_ns > kLongestDispatchNs) open.long_gaps_ns += gap_ns;
  }

  // The cost of events is an estimate, which may overdraw a small part. And an aggregate that was cut off within an
  // event has its children's time but not its own.
  static void Balance(Budget& budget) {
    for (double& ns : budget.parts) {
      if (ns < 0 && &ns != &budget[Part::kProfiler]) budget[Part::kProfiler] += std::exchange(ns, 0);
    }
    if (budget[Part::kProfiler] >= 0) return;
    budget[Part::kProfiler] = 0;
    const double total_ns = std::accumulate(budget.parts.begin(), budget.parts.end(), 0.0);
    for (double& ns : budget.parts) ns *= total_ns > 0 ? budget.wall_ns / total_ns : 0;
  }

  static void AddRange(const TimelineEvent& event, const Open& closed, double own_ns, Thread& thread) {
    const std::string& text = event.name->text();
    const bool is_loader = closed.in_step && (text.find("DataLoader") != std::string::npos || text == "Dataloader");
    if (is_loader) thread.budget.input_wait_ns += static_cast<double>(event.length_ns());
    if (is_loader || !closed.in_step) thread.input_ranges[event.name] += own_ns;
  }

  Part PartOf(const TimelineEvent& event, const Open& outer) {
    if (event.Is(Name::STEP)) return Part::kDispatch;
    if (event.Is(Name::GPU_API)) return outer.part == Part::kWaitingForGpu ? outer.part : Part::kGpuCalls;
    if (event.Is(Name::OP)) {
      const proto::Plan::Node* node = event.planned.node;
      const auto role = node != nullptr ? node->role() : proto::Plan::Node::COMPUTE;
      return role == proto::Plan::Node::TRANSFER        ? Part::kTransfers
             : role == proto::Plan::Node::COMMUNICATION ? Part::kCommunication
             : role == proto::Plan::Node::LAYOUT        ? Part::kLayoutMoves
                                                        : Part::kOps;
    }
    if (IsProfilersWork(timeline_, event, outer.node)) return Part::kProfiler;
    const std::optional<Part> known = parts_by_name_.Of(event, [&] {
      const auto found = kPartsByName.find(event.name->text());
      return found != kPartsByName.end() ? std::optional(found->second) : std::nullopt;
    });
    // Paddle has no events within it, and spends it on building the graph's state.
    if (known == Part::kDispatch && !outer.in_step) return Part::kCompiling;
    const bool is_callers =
        event.Is(Name::RANGE) && (outer.part == Part::kOutsideSteps || outer.part == Part::kDispatch);
    return known.value_or(is_callers ? Part::kRanges : outer.part);
  }

  const profiler::Timeline& timeline_;
  PerThread<Thread> threads_;
  PerName<std::optional<Part>> parts_by_name_;
  std::vector<PartTimes> by_model_;
};

}  // namespace

std::unique_ptr<Measure<Budgets>> MeasureBudgets(const profiler::Timeline& timeline) {
  return std::make_unique<BudgetVisitor>(timeline);
}

void Budget::Add(const Budget& added) {
  wall_ns += added.wall_ns;
  for (size_t part = 0; part < parts.size(); ++part) parts[part] += added.parts[part];
  input_wait_ns += added.input_wait_ns;
  for (const auto& [name, ns] : added.input_ranges) input_ranges[name] += ns;
}

}  // namespace scull::core
