// The budget of another profiler's file. Most frameworks hand ops to other threads, and mark no wait for them. So where
// the main thread has nothing of its own to show, a moment goes to what the process's other threads are doing. The ops'
// part is then the union of their times, as in Paddle's overview.
#include <algorithm>

#include "platform/profiler/well_known.h"
#include "report/analysis/budget.h"
#include "report/import/foreign.h"

namespace scull::core {
namespace {

// What a thread may be working on, in the order in which they claim a moment. An exchange comes last, since it costs
// nothing while anything else goes on.
constexpr std::array kWorkParts = {
    Part::kOps,      Part::kOpPreparation, Part::kTransfers, Part::kGpuCalls,    Part::kWaitingForGpu,
    Part::kGpuSetUp, Part::kCompiling,     Part::kBinding,   Part::kPacking,     Part::kMemory,
    Part::kWaiting,  Part::kWaitingForCpu, Part::kProfiler,  Part::kLayoutMoves, Part::kCommunication};

// Ranges that the frameworks put around their own work.
std::optional<Part> PartOfFrameworksRange(std::string_view producer, std::string_view name) {
  if (producer == kOnnxRuntime)
    return name.starts_with("model_loading") || name == "session_initialization" ? Part::kCompiling : Part::kDispatch;
  if (producer == kPaddle) {
    // Paddle counts an op's phases as that op's time, so their names are not looked up.
    const bool is_own = name.starts_with("StandaloneExecutor::") || name.ends_with(" pybind_imperative_func");
    return is_own ? std::optional(Part::kDispatch) : std::nullopt;
  }
  return name == profiler::kDescribeName ? Part::kProfiler : PartNamed(name);
}

class ForeignBudget final : public Measure<Budgets> {
 public:
  explicit ForeignBudget(const profiler::Timeline& timeline) : timeline_(timeline), producer_(ProducerOf(timeline)) {}

  void Begin(const profiler::TimelineEvent& event) override {
    Lane& lane = lanes_[event.thread];
    lane.AdvanceTo(event.start_ns);
    const Level outer = lane.open.back();
    const Meaning& meaning = meanings_.Of(event, [&] { return MeaningOf(*event.name); });
    lane.open.push_back({PartOf(event, meaning, outer), event.name, outer.in_step || event.Is(proto::EventName::STEP),
                         outer.in_loader || meaning.is_loader || meaning.is_input_op});
  }

  void End(const profiler::TimelineEvent& event) override {
    Lane& lane = lanes_[event.thread];
    lane.AdvanceTo(event.end_ns);
    const Level closed = lane.open.back();
    lane.open.pop_back();
    const Interval interval{event.start_ns, event.end_ns};
    if (closed.in_step && !lane.open.back().in_step) {
      lane.steps_ns += interval.length_ns();
      lane.steps.push_back(interval);
    }
    if (closed.in_loader && !lane.open.back().in_loader) lane.loaders.push_back({event.name, interval});
  }

  Budgets Finish() override {
    const std::vector<PartTimes> none(timeline_.models().size());
    Budgets budgets{.by_model = none, .unsettled_by_model = none};
    Budget& budget = budgets.whole;
    Lane* main = nullptr;
    uint64_t end_ns = timeline_.totals().time_ns();
    for (auto& [id, lane] : lanes_.all()) {
      const auto named = timeline_.threads().find(id);
      lane.thread = named != timeline_.threads().end() ? named->second.system_id() : 0;
      lane.load = {lane.steps_ns, LengthOf(lane.of(Part::kOps)), LengthOf(lane.in_events)};
      if (main == nullptr || lane.load > main->load) main = &lane;
      end_ns = std::max(end_ns, lane.now_ns);
    }
    budget.wall_ns = static_cast<double>(end_ns);
    if (main == nullptr) {
      budget[Part::kUnexplained] = budget.wall_ns;
      return budgets;
    }
    main->AdvanceTo(end_ns);

    unclaimed_ = {{0, end_ns}};
    for (const Part part : kWorkParts) budget[part] += Claim(main->of(part));
    budget[Part::kRanges] += Claim(IntervalsOf(main->loaders));
    for (const Part part : kWorkParts)
      budget[part] += Claim(Beside(*main, [&](const Lane& lane) { return lane.of(part); }));
    budget.input_wait = MeasureInputWait(*main);
    for (const Part part : {Part::kRanges, Part::kDispatch}) budget[part] += Claim(main->of(part));
    // Such as the Python calls of the main thread, which have a track of their own.
    budget[Part::kRanges] += Claim(Beside(*main, [&](const Lane& lane) {
      return lane.thread == main->thread ? lane.in_events : IntervalsOf(InputOpsOf(lane));
    }));
    if (main->steps_ns > 0) budget[Part::kOutsideSteps] += Claim(main->of(Part::kOutsideSteps));
    budget[Part::kUnexplained] += LengthOf(unclaimed_);
    return budgets;
  }

 private:
  struct Meaning {
    std::optional<Part> part;
    bool is_loader = false;
    bool is_input_op = false;
  };
  struct Level {
    Part part = Part::kOutsideSteps;
    const proto::EventName* name = nullptr;
    bool in_step = false;
    bool in_loader = false;
  };
  struct Named {
    const proto::EventName* name;
    Interval interval;
  };
  // One track's moments.
  struct Lane {
    const Intervals& of(Part part) const { return by_part[static_cast<size_t>(part)]; }

    void AdvanceTo(uint64_t ns) {
      if (ns <= now_ns) return;
      const Interval passed{std::exchange(now_ns, ns), ns};
      const Level& level = open.back();
      const bool is_short = level.part == Part::kUnexplained && passed.length_ns() <= kLongestDispatchNs;
      Extend(by_part[static_cast<size_t>(is_short ? Part::kDispatch : level.part)], passed);
      if (open.size() > 1) Extend(in_events, passed);
      if (level.part == Part::kRanges && !level.in_step && !level.in_loader) ranges.push_back({level.name, passed});
    }

    static void Extend(Intervals& intervals, Interval next) {
      if (intervals.empty() || intervals.back().end_ns != next.start_ns) intervals.push_back(next);
      intervals.back().end_ns = next.end_ns;
    }

    std::vector<Level> open = {Level()};
    uint64_t now_ns = 0;
    std::array<Intervals, kPartTexts.size()> by_part;
    Intervals in_events;
    Intervals steps;
    uint64_t steps_ns = 0;
    std::vector<Named> loaders;
    std::vector<Named> ranges;  // The own time of those outside steps.
    uint64_t thread = 0;
    std::tuple<uint64_t, double, double> load;
  };

  Meaning MeaningOf(const proto::EventName& name) const {
    if (name.kind() == proto::EventName::GPU_API)
      return {name.text().find("Synchronize") != std::string::npos ? Part::kWaitingForGpu : Part::kGpuCalls};
    return {PartOfFrameworksRange(producer_, name.text()), IsDataLoader(name.text()),
            IsInputOp(producer_, name.text())};
  }

  static Part PartOf(const profiler::TimelineEvent& event, const Meaning& meaning, const Level& outer) {
    if (event.Is(proto::EventName::STEP)) return Part::kUnexplained;
    if (event.Is(proto::EventName::GPU_API) && outer.part == Part::kWaitingForGpu) return outer.part;
    if (event.Is(proto::EventName::OP)) {
      const bool exchanges =
          event.planned.node != nullptr && event.planned.node->role() == proto::Plan::Node::COMMUNICATION;
      return exchanges || outer.part == Part::kCommunication ? Part::kCommunication : Part::kOps;
    }
    // Paddle has no events within it, and spends it on building the graph's state.
    if (event.name->text() == profiler::kPrepareName && !outer.in_step) return Part::kCompiling;
    if (meaning.part && (meaning.part != Part::kDispatch || outer.part != Part::kOps)) return *meaning.part;
    const bool is_callers =
        event.Is(proto::EventName::RANGE) && (outer.part == Part::kOutsideSteps || outer.part == Part::kUnexplained);
    return is_callers ? Part::kRanges : outer.part;
  }

  static Intervals IntervalsOf(const std::vector<Named>& events) {
    Intervals intervals;
    for (const Named& event : events) intervals.push_back(event.interval);
    return intervals;
  }

  std::vector<Named> InputOpsOf(const Lane& lane) const {
    std::vector<Named> ops = lane.loaders;
    std::erase_if(ops, [&](const Named& loader) { return !IsInputOp(producer_, loader.name->text()); });
    return ops;
  }

  static bool IsBeside(const Lane& main, const Lane& lane) {
    return &lane != &main && ProcessOfForeignThread(lane.thread) == ProcessOfForeignThread(main.thread);
  }

  // The union over the other tracks of its process.
  Intervals Beside(const Lane& main, FunctionRef<Intervals(const Lane&)> intervals_of) const {
    std::vector<Interval> all;
    for (const auto& [id, lane] : lanes_.all()) {
      if (!IsBeside(main, lane)) continue;
      const Intervals own = intervals_of(lane);
      all.insert(all.end(), own.begin(), own.end());
    }
    return UnionOf(std::move(all));
  }

  double Claim(const Intervals& intervals) {
    const double ns = LengthOf(Intersection(unclaimed_, intervals));
    unclaimed_ = Without(unclaimed_, intervals);
    return ns;
  }

  // Call it when all work has claimed its moments. No time is lost in them, nor while the GPU has work in its queue.
  InputWait MeasureInputWait(const Lane& main) const {
    std::vector<Interval> busy;
    for (const auto& activity : timeline_.device().activities())
      busy.push_back({activity.start_ns(), std::max(activity.start_ns(), activity.end_ns())});
    const Intervals on_gpu = UnionOf(std::move(busy));
    const Intervals idle = Without(unclaimed_, on_gpu);

    InputWait wait;
    const auto add_loaders = [&](const std::vector<Named>& loaders, const Intervals& lost) {
      const Coverage coverage(lost);
      for (const auto& [name, interval] : loaders) {
        InputWait::Range& range = wait.ranges[name->text()];
        range.is_loader = true;
        range.ns += static_cast<double>(coverage.Within(interval));
        ++wait.loader_calls;
      }
    };
    const Intervals own = Without(IntervalsOf(main.loaders), on_gpu);
    add_loaders(main.loaders, own);
    // A loader on another thread than that of the steps is already working ahead.
    std::vector<Named> others;
    for (const auto& [id, lane] : lanes_.all()) {
      if (!IsBeside(main, lane)) continue;
      const std::vector<Named> loaders = main.steps.empty() ? lane.loaders : InputOpsOf(lane);
      others.insert(others.end(), loaders.begin(), loaders.end());
    }
    Intervals lost = Intersection(idle, UnionOf(IntervalsOf(others)));
    add_loaders(others, lost);

    Intervals steps = Beside(main, [](const Lane& lane) { return lane.steps; });
    steps.insert(steps.end(), main.steps.begin(), main.steps.end());
    steps = UnionOf(std::move(steps));
    wait.steps_ns = wait.stepping_ns = LengthOf(steps);
    const Intervals between = steps.empty()
                                  ? Intervals()
                                  : Intersection(idle, Without({{steps.front().start_ns, steps.back().end_ns}}, steps));
    const Coverage coverage(between);
    for (const auto& [name, interval] : main.ranges)
      wait.ranges[name->text()].ns += static_cast<double>(coverage.Within(interval));

    lost.insert(lost.end(), own.begin(), own.end());
    lost.insert(lost.end(), between.begin(), between.end());
    lost = UnionOf(std::move(lost));
    wait.ns = LengthOf(lost);
    if (!between.empty()) wait.longest = *std::ranges::max_element(between, {}, &Interval::length_ns);
    for (auto& [name, range] : wait.ranges) range.ns = std::min(range.ns, wait.ns);
    return wait;
  }

  const profiler::Timeline& timeline_;
  const std::string_view producer_;
  PerThread<Lane> lanes_;
  PerName<Meaning> meanings_;
  Intervals unclaimed_;
};

}  // namespace

std::unique_ptr<Measure<Budgets>> MeasureForeignBudgets(const profiler::Timeline& timeline) {
  return std::make_unique<ForeignBudget>(timeline);
}

}  // namespace scull::core
