#include "report/analysis/gpu_times.h"

#include <cxxabi.h>

#include <algorithm>
#include <memory>
#include <unordered_map>

#include "report/analysis/intervals.h"
#include "report/import/foreign.h"

namespace scull::core {
namespace {

using Name = proto::EventName;

// Going from one launch to the next takes less than this, even through Python.
constexpr uint64_t kLongestLaunchGapNs = 2'000'000;

void AddCall(std::map<std::string, GpuRow>& rows, const std::string& name, const Name* op, uint64_t ns) {
  GpuRow& row = rows[name];
  if (row.calls++ == 0) row.name = name;
  row.total_ns += ns;
  row.min_ns = std::min(row.min_ns, ns);
  row.max_ns = std::max(row.max_ns, ns);
  row.ns_by_op[op != nullptr ? op->text() : ""] += ns;
}

std::vector<GpuRow> LongestFirst(const std::map<std::string, GpuRow>& by_name) {
  std::vector<GpuRow> rows;
  rows.reserve(by_name.size());
  for (const auto& [name, row] : by_name) rows.push_back(row);
  std::ranges::stable_sort(rows, std::greater(), &GpuRow::total_ns);
  return rows;
}

// Finds who made each launch and API call: the innermost op, or failing that the innermost range.
class Attribution final : public profiler::EventVisitor {
 public:
  Attribution(std::string_view producer, std::map<std::string, GpuRow>& api_calls)
      : producer_(producer), api_calls_(api_calls) {}

  void Begin(const profiler::TimelineEvent& event) override {
    Thread& thread = threads_[event.thread];
    const Name* outer = thread.Owner();
    const bool owns = event.Is(Name::OP) || (event.Is(Name::RANGE) && (outer == nullptr || outer->kind() != Name::OP));
    thread.open.push_back({owns ? event.name : outer,
                           owns || event.Is(Name::STEP) || event.Is(Name::DETAIL) ? event.name : thread.Doing()});
    if (event.aggregated == nullptr) thread.Note(event.start_ns);
  }

  void End(const profiler::TimelineEvent& event) override {
    Thread& thread = threads_[event.thread];
    thread.open.pop_back();
    if (event.aggregated != nullptr) return;
    thread.Note(event.end_ns);
    if (event.Is(Name::STEP)) steps_.push_back({event.start_ns, event.end_ns});
    if (HasAFindingOfItsOwn(event)) excused_.push_back({event.start_ns, event.end_ns});
    if (event.Is(Name::GPU_API)) AddCall(api_calls_, event.name->text(), thread.Owner(), event.end_ns - event.start_ns);
  }

  void Launch(uint32_t thread, uint32_t launch, uint64_t time_ns) override {
    launches_.try_emplace(launch, Origin{threads_[thread].Owner(), thread, time_ns});
  }

  // When the host could have been launching work. Without steps, that is at any time.
  Intervals LaunchingTimes() const {
    return Without(steps_.empty() ? Intervals{{0, UINT64_MAX}} : UnionOf(steps_), UnionOf(excused_));
  }

  const Name* LauncherOf(uint32_t launch) const { return IsKnown(launch) ? launches_.at(launch).owner : nullptr; }

  // Why the work of `launch` did not start when the gap before it did.
  std::string CauseOf(Interval gap, uint32_t launch) const {
    if (!IsKnown(launch)) return "(unknown)";
    const Origin& origin = launches_.at(launch);
    const uint64_t launched_ns = std::clamp(origin.time_ns, gap.start_ns, gap.end_ns);
    std::map<std::string_view, uint64_t> shares = {{"(launch latency)", gap.end_ns - launched_ns}};
    const std::vector<Stretch>& stretches = threads_.at(origin.thread).stretches;
    auto next = std::ranges::upper_bound(stretches, gap.start_ns, {}, &Stretch::start_ns);
    for (uint64_t now_ns = gap.start_ns; now_ns < launched_ns; ++next) {
      const Name* doing = std::prev(next)->doing;
      const uint64_t end_ns = next != stretches.end() ? std::min(next->start_ns, launched_ns) : launched_ns;
      shares[doing != nullptr ? std::string_view(doing->text()) : "(outside any event)"] +=
          end_ns - std::exchange(now_ns, end_ns);
      if (next == stretches.end()) break;
    }
    return std::string(std::ranges::max_element(shares, {}, [](const auto& share) { return share.second; })->first);
  }

 private:
  struct Origin {
    const Name* owner;
    uint32_t thread;
    uint64_t time_ns;
  };
  struct Stretch {
    uint64_t start_ns;
    const Name* doing;
  };
  struct Thread {
    struct Open {
      const Name* owner;
      const Name* doing;  // As the owner, but that steps and details count too.
    };

    const Name* Owner() const { return open.empty() ? nullptr : open.back().owner; }
    const Name* Doing() const { return open.empty() ? nullptr : open.back().doing; }
    void Note(uint64_t now_ns) {
      if (Doing() != stretches.back().doing)
        stretches.push_back({std::max(now_ns, stretches.back().start_ns), Doing()});
    }

    std::vector<Open> open;
    std::vector<Stretch> stretches = {{0, nullptr}};
  };

  bool IsKnown(uint32_t launch) const { return launch != 0 && launches_.contains(launch); }

  bool HasAFindingOfItsOwn(const profiler::TimelineEvent& event) {
    if (const proto::Plan::Node* node = event.planned.node)
      return node->role() == proto::Plan::Node::HOST_FALLBACK || node->role() == proto::Plan::Node::COMMUNICATION;
    return loads_.Of(event,
                     [&] { return IsDataLoader(event.name->text()) || IsInputOp(producer_, event.name->text()); });
  }

  const std::string_view producer_;
  std::map<std::string, GpuRow>& api_calls_;
  PerName<bool> loads_;
  std::vector<Interval> steps_;
  std::vector<Interval> excused_;
  std::unordered_map<uint32_t, Thread> threads_;
  std::unordered_map<uint32_t, Origin> launches_;
};

struct Work {
  Interval interval;
  uint32_t launch;
  bool exchanges;
};

Intervals TimesOf(const std::vector<Work>& all_work, bool exchanges) {
  std::vector<Interval> intervals;
  for (const Work& work : all_work) {
    if (work.exchanges == exchanges) intervals.push_back(work.interval);
  }
  return UnionOf(std::move(intervals));
}

std::string Demangled(const std::string& name) {
  constexpr size_t kLongest = 4096;  // The demangler recurses, and its output can grow exponentially.
  if (!name.starts_with("_Z") || name.size() > kLongest) return name;
  const std::unique_ptr<char, void (*)(void*)> text(abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr),
                                                    std::free);
  return text ? text.get() : name;
}

}  // namespace

std::vector<std::pair<std::string, uint64_t>> GpuRow::Ops() const {
  std::vector<std::pair<std::string, uint64_t>> ops(ns_by_op.begin(), ns_by_op.end());
  std::ranges::stable_sort(ops, std::greater(), [](const auto& op) { return op.second; });
  return ops;
}

void GpuTimes::Add(const profiler::Timeline& timeline, const UnusualSteps& unusual) {
  if (timeline.device().activities().empty() && !timeline.recording().scull_version().empty()) return;
  Attribution attribution(ProducerOf(timeline), api_calls_);
  timeline.Replay(attribution);
  std::map<uint32_t, std::vector<Work>> by_device;
  for (const auto& activity : timeline.device().activities()) {
    const Interval interval{activity.start_ns(), std::max(activity.start_ns(), activity.end_ns())};
    by_device[activity.device()].push_back(
        {interval, activity.launch(), IsForeign(timeline) && IsCollective(activity.name())});
    AddCall(activities_, activity.name(), attribution.LauncherOf(activity.launch()), interval.length_ns());
    if (activity.kind() == proto::DeviceActivities::Activity::COPY)
      copy_ns_ += static_cast<double>(interval.length_ns());
  }
  const Coverage launching(attribution.LaunchingTimes());
  const double per_device = 1 / static_cast<double>(std::max<size_t>(by_device.size(), 1));
  const double busy_before_ns = busy_ns_;
  for (auto& [device, all_work] : by_device) {
    if (const Intervals exchanging = TimesOf(all_work, true); !exchanging.empty()) {
      exchange_ns_ += per_device * LengthOf(exchanging);
      exposed_exchange_ns_ += per_device * LengthOf(Without(exchanging, TimesOf(all_work, false)));
    }
    std::map<std::string, GpuRow> long_gaps;
    std::ranges::sort(all_work, {}, [](const Work& work) { return work.interval.start_ns; });
    uint64_t busy_to_ns = all_work[0].interval.start_ns;
    for (const auto& [interval, launch, exchanges] : all_work) {
      const auto [start_ns, end_ns] = interval;
      if (start_ns > busy_to_ns && !unusual.IsUnsteadyAt(busy_to_ns)) {
        idle_ns_ += static_cast<double>(start_ns - busy_to_ns);
        const std::string cause = attribution.CauseOf({busy_to_ns, start_ns}, launch);
        AddCall(idle_causes_, cause, attribution.LauncherOf(launch), start_ns - busy_to_ns);
        if (const uint64_t ns = launching.Within({busy_to_ns, start_ns}); ns > kLongestLaunchGapNs) {
          AddCall(long_gaps, cause, nullptr, ns);
        } else {
          starved_.launching_ns += per_device * static_cast<double>(ns);
        }
      }
      busy_ns_ += static_cast<double>(std::max(end_ns, busy_to_ns) - std::max(start_ns, busy_to_ns));
      busy_to_ns = std::max(busy_to_ns, end_ns);
    }
    for (const auto& [cause, gaps] : long_gaps)
      starved_.host_work_ns[cause] += per_device * static_cast<double>(gaps.total_ns - gaps.max_ns);
  }
  starved_.busy_ns += per_device * (busy_ns_ - busy_before_ns);
}

std::vector<GpuRow> GpuTimes::IdleCauses() const { return LongestFirst(idle_causes_); }
std::vector<GpuRow> GpuTimes::Activities() const { return LongestFirst(activities_); }
std::vector<GpuRow> GpuTimes::ApiCalls() const { return LongestFirst(api_calls_); }

std::string ReadableKernelName(const std::string& name) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  const std::string full = Demangled(name);
  std::string_view rest = full;
  if (rest.starts_with("void ")) rest.remove_prefix(5);
  // scull's own kernels are all one template, and its argument says which.
  if (constexpr std::string_view kWrapper = "scull::core::ForEachIndex<scull::core::"; rest.starts_with(kWrapper)) {
    rest.remove_prefix(kWrapper.size());
    if (rest.starts_with(kAnonymous)) rest.remove_prefix(kAnonymous.size());
    return std::string(rest.substr(0, rest.find_first_of("<> ")));
  }
  std::string readable;
  for (int depth = 0; !rest.empty();) {
    if (rest.starts_with(kAnonymous)) {
      rest.remove_prefix(kAnonymous.size());
      continue;
    }
    // The parenthesis of "Memcpy HtoD (Pageable -> Device)" opens no parameters.
    if (depth == 0 && rest.starts_with(" (")) return readable.append(rest);
    if (depth == 0 && rest[0] == '(') break;
    if (depth == 0 && rest[0] == '<') readable += "<...>";
    if (depth == 0 && rest[0] != '<') readable += rest[0];
    depth += rest[0] == '<' ? 1 : rest[0] == '>' && depth > 0 ? -1 : 0;
    rest.remove_prefix(1);
  }
  return readable.empty() ? name : readable;
}

}  // namespace scull::core
