#include "report/analysis/budget.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <set>
#include <unordered_map>

#include "platform/device.h"
#include "platform/profiler/well_known.h"
#include "report/events/events_report.h"
#include "report/import/foreign.h"
#include "report/node_source.h"
#include "report/share.h"

namespace scull::core {
namespace {

using profiler::TimelineEvent;
using Name = proto::EventName;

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

// The own time of a thread's events of one name, outside steps.
struct CallersRange {
  double total_ns = 0;
  double between_ns = 0;
  double since_step_ns = 0;  // It is between steps only if another one follows.
  uint64_t steps_before = 0;
  bool holds_steps = false;
};

struct Open {
  Part part = Part::kOutsideSteps;
  uint32_t node = 0;
  bool in_step = false;
  double children_ns = 0;
  uint64_t covered_to_ns = 0;
  double long_gaps_ns = 0;
  CallersRange* range = nullptr;  // If it is the caller's own, and outside steps.
  uint64_t steps_before = 0;      // On its thread.
};

struct Thread {
  std::vector<Open> open = {Open()};
  Budget budget;
  double steps_ns = 0;
  double kept_steps_ns = 0;
  uint64_t steps = 0;
  double cpu_wait_between_ns = 0;
  double cpu_wait_since_step_ns = 0;
  uint64_t first_step_ns = UINT64_MAX;
  uint64_t last_step_ns = 0;
  std::unordered_map<const Name*, CallersRange> ranges;
};

void AddTaskLane(const Thread& lane, Thread& thread) {
  thread.budget.Add(lane.budget);
  thread.open[0].children_ns += lane.open[0].children_ns;
  thread.steps_ns += lane.steps_ns;
  thread.kept_steps_ns += lane.kept_steps_ns;
  thread.steps += lane.steps;
  thread.cpu_wait_between_ns += lane.cpu_wait_between_ns;
  thread.first_step_ns = std::min(thread.first_step_ns, lane.first_step_ns);
  thread.last_step_ns = std::max(thread.last_step_ns, lane.last_step_ns);
  for (const auto& [name, range] : lane.ranges) {
    CallersRange& sum = thread.ranges[name];
    sum.total_ns += range.total_ns;
    sum.between_ns += range.total_ns;
    sum.holds_steps |= range.holds_steps;
  }
}

// Ranges that await overlap each other, and so may sum to more than their thread had. Those are the long ones, so all
// are cut down to the one length at which they fit.
void FitRanges(double wall_ns, Thread& thread) {
  std::vector<CallersRange*> ranges;
  double total_ns = 0;
  for (auto& [name, range] : thread.ranges) total_ns += ranges.emplace_back(&range)->total_ns;
  const double excess_ns = std::clamp(thread.open[0].children_ns - wall_ns, 0.0, std::max(total_ns, 0.0));
  thread.open[0].children_ns -= excess_ns;
  thread.budget[Part::kRanges] -= excess_ns;
  std::ranges::sort(ranges, {}, &CallersRange::total_ns);
  double room_ns = total_ns - excess_ns;
  for (size_t left = ranges.size(); CallersRange * range : ranges) {
    range->total_ns = std::min(range->total_ns, room_ns / static_cast<double>(left--));
    range->between_ns = std::min(range->between_ns, range->total_ns);
    room_ns -= range->total_ns;
  }
}

class BudgetVisitor final : public Measure<Budgets> {
 public:
  explicit BudgetVisitor(const profiler::Timeline& timeline)
      : timeline_(timeline), by_model_(timeline.models().size()), unsettled_by_model_(by_model_.size()) {}

  void Begin(const TimelineEvent& event) override {
    Thread& thread = threads_[event.thread];
    Open& outer = thread.open.back();
    NoteGap(outer, event.start_ns);
    if (outer.range != nullptr) AddOwnTime(outer, static_cast<double>(event.start_ns - outer.covered_to_ns), thread);
    const Part part = PartOf(event, outer);
    const bool in_step = outer.in_step || event.Is(Name::STEP);
    Open& opened = thread.open.emplace_back();
    opened.part = part;
    opened.node = event.node;
    opened.in_step = in_step;
    opened.covered_to_ns = event.start_ns;
    if (opened.part != Part::kRanges || opened.in_step) return;
    auto& [last_thread, range] = last_ranges_.Of(event, [] { return std::pair<const Thread*, CallersRange*>(); });
    if (std::exchange(last_thread, &thread) != &thread) range = &thread.ranges[event.name];
    opened.range = range;
    opened.steps_before = thread.steps;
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
    if (!event.follows_at_once) {
      add(outer.part, -half_cost_ns, outer.in_step);
      add(Part::kProfiler, half_cost_ns, outer.in_step);
    }
    if (!event.finished && event.aggregated == nullptr && closed.in_step && event.model != profiler::kNoModel) {
      unsettled_by_model_[event.model][static_cast<size_t>(closed.part)] +=
          static_cast<double>(event.end_ns - std::min(closed.covered_to_ns, event.end_ns));
    }
    if (closed.part == Part::kWaitingForCpu && !closed.in_step && thread.steps > 0)
      thread.cpu_wait_since_step_ns += own_ns;
    if (closed.range != nullptr) {
      // An aggregate is at no time in particular, so all of it counts as between steps.
      const bool is_kept = event.aggregated == nullptr;
      AddOwnTime(closed, is_kept ? static_cast<double>(event.end_ns - closed.covered_to_ns) : 0, thread);
      closed.range->total_ns += own_ns;
      if (!is_kept) closed.range->between_ns += std::max(own_ns, 0.0);
    }
    if (!event.Is(Name::STEP)) return;

    NoteGap(closed, event.end_ns);
    const double unexplained_ns = std::min(closed.long_gaps_ns, std::max(own_ns, 0.0));
    add(closed.part, -unexplained_ns, true);
    add(Part::kUnexplained, unexplained_ns, true);
    if (outer.in_step) return;
    thread.steps_ns += ns;
    ++thread.steps;
    thread.cpu_wait_between_ns += std::exchange(thread.cpu_wait_since_step_ns, 0);
    has_aggregated_steps_ |= event.aggregated != nullptr;
    if (event.aggregated == nullptr) {
      thread.kept_steps_ns += ns;
      gaps_.Add({event.start_ns, event.end_ns}, event.model);
    }
    thread.first_step_ns = std::min(thread.first_step_ns, event.aggregated != nullptr ? 0 : event.start_ns);
    thread.last_step_ns =
        std::max(thread.last_step_ns, event.aggregated != nullptr ? timeline_.totals().time_ns() : event.end_ns);
  }

  Budgets Finish() override {
    for (PartTimes& parts : by_model_) {
      for (double& ns : parts) ns = std::max(ns, 0.0);
    }
    GiveTasksToTheirThreads();
    return {OfBusiestThread(), std::move(by_model_), std::move(unsettled_by_model_)};
  }

 private:
  void GiveTasksToTheirThreads() {
    std::map<uint64_t, uint32_t> by_system_id;
    for (const auto& [id, thread] : timeline_.threads()) {
      if (thread.lane() == 0) by_system_id[thread.system_id()] = id;
    }
    std::set<uint32_t> hosts;
    for (const auto& [id, thread] : timeline_.threads()) {
      if (thread.lane() == 0) continue;
      // A thread that recorded nothing outside its tasks is not in the timeline, and its first lane stands for it.
      const uint32_t host = by_system_id.try_emplace(thread.system_id(), id).first->second;
      AddTaskLane(std::exchange(threads_.all()[id], {}), threads_.all()[host]);
      hosts.insert(host);
    }
    for (const uint32_t host : hosts)
      FitRanges(static_cast<double>(timeline_.totals().time_ns()), threads_.all()[host]);
  }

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
      budget.input_wait = MeasureInputWait(*busiest);
    }
    for (const auto& [name, range] : busiest->ranges)
      budget.input_ranges[std::string(RowName(*name))] += range.total_ns;
    Balance(budget);
    return budget;
  }

  static void NoteGap(Open& open, uint64_t until_ns) {
    const uint64_t gap_ns = until_ns - std::min(open.covered_to_ns, until_ns);
    if (gap_ns > kLongestDispatchNs) open.long_gaps_ns += static_cast<double>(gap_ns);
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

  static void AddOwnTime(const Open& open, double ns, const Thread& thread) {
    CallersRange& own = *open.range;
    own.holds_steps |= open.steps_before != thread.steps;
    if (std::exchange(own.steps_before, thread.steps) != thread.steps)
      own.between_ns += std::exchange(own.since_step_ns, 0);
    if (thread.steps > 0) own.since_step_ns += ns;
  }

  InputWait MeasureInputWait(const Thread& busiest) {
    InputWait wait = gaps_.Finish(timeline_);
    const double kept_ns = wait.ns;
    if (has_aggregated_steps_) {
      // An aggregate has no times. Other threads are taken to fill as much of the gaps as they do among the kept steps.
      const double own_ns = static_cast<double>(busiest.last_step_ns - busiest.first_step_ns) - busiest.steps_ns;
      const double own_kept_ns = wait.ns + wait.stepping_ns - busiest.kept_steps_ns;
      wait.ns = own_ns * (own_kept_ns > wait.ns ? wait.ns / own_kept_ns : 1);
    }
    // What the callers spent outside steps, side by side or not. Each range gets its share of the wait.
    double callers_ns = 0;
    double cpu_wait_ns = 0;
    for (const auto& [id, thread] : threads_.all()) {
      if (thread.steps == 0) continue;
      callers_ns += static_cast<double>(thread.last_step_ns - thread.first_step_ns) - thread.steps_ns;
      cpu_wait_ns += thread.cpu_wait_between_ns;
    }
    const double lost_share = callers_ns > wait.ns ? Share(wait.ns, callers_ns) : 1;
    const auto paused_ns = static_cast<double>(timeline_.totals().paused_ns());
    wait.ns = std::max(0.0, wait.ns - paused_ns - lost_share * cpu_wait_ns);
    // The longest gap may be a pause, and is no guide to the steps that were not kept.
    if (paused_ns > 0 || has_aggregated_steps_) wait.longest = {};
    for (auto& [turn, ns] : wait.turns) ns *= Share(wait.ns, kept_ns);
    for (const auto& [id, thread] : threads_.all()) {
      if (thread.steps == 0) continue;
      for (const auto& [name, own] : thread.ranges) {
        InputWait::Range& range = wait.ranges[std::string(RowName(*name))];
        const double ns = own.between_ns + (own.steps_before != thread.steps ? own.since_step_ns : 0);
        range.ns = std::min(wait.ns, range.ns + lost_share * ns);
        range.holds_steps |= own.holds_steps;
      }
    }
    return wait;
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
    const std::optional<Part> known = parts_by_name_.Of(event, [&] { return PartNamed(event.name->text()); });
    if (known == Part::kDispatch && !outer.in_step) return Part::kCompiling;
    const bool is_callers =
        event.Is(Name::RANGE) && (outer.part == Part::kOutsideSteps || outer.part == Part::kDispatch);
    return known.value_or(is_callers ? Part::kRanges : outer.part);
  }

  const profiler::Timeline& timeline_;
  PerThread<Thread> threads_;
  PerName<std::optional<Part>> parts_by_name_;
  PerName<std::pair<const Thread*, CallersRange*>> last_ranges_;  // Spares a search of the thread's.
  std::vector<PartTimes> by_model_;
  std::vector<PartTimes> unsettled_by_model_;
  StepGaps gaps_;
  bool has_aggregated_steps_ = false;
};

}  // namespace

std::unique_ptr<Measure<Budgets>> MeasureBudgets(const profiler::Timeline& timeline) {
  if (IsForeign(timeline)) return MeasureForeignBudgets(timeline);
  return std::make_unique<BudgetVisitor>(timeline);
}

std::optional<Part> PartNamed(std::string_view name) {
  const auto found = kPartsByName.find(name);
  return found != kPartsByName.end() ? std::optional(found->second) : std::nullopt;
}

void Budget::Add(const Budget& added) {
  wall_ns += added.wall_ns;
  for (size_t part = 0; part < parts.size(); ++part) parts[part] += added.parts[part];
  input_wait.Add(added.input_wait);
  for (const auto& [name, ns] : added.input_ranges) input_ranges[name] += ns;
}

}  // namespace scull::core
