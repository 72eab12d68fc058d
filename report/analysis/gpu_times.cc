#include "report/analysis/gpu_times.h"

#include <cxxabi.h>

#include <algorithm>
#include <memory>
#include <unordered_map>

namespace scull::core {
namespace {

using Name = proto::EventName;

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
  explicit Attribution(std::map<std::string, GpuRow>& api_calls) : api_calls_(api_calls) {}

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
    if (event.Is(Name::GPU_API)) AddCall(api_calls_, event.name->text(), thread.Owner(), event.end_ns - event.start_ns);
  }

  void Launch(uint32_t thread, uint32_t launch, uint64_t time_ns) override {
    launches_.try_emplace(launch, Origin{threads_[thread].Owner(), thread, time_ns});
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

  std::map<std::string, GpuRow>& api_calls_;
  std::unordered_map<uint32_t, Thread> threads_;
  std::unordered_map<uint32_t, Origin> launches_;
};

struct Work {
  Interval interval;
  uint32_t launch;
};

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
  Attribution attribution(api_calls_);
  timeline.Replay(attribution);
  std::map<uint32_t, std::vector<Work>> by_device;
  for (const auto& activity : timeline.device().activities()) {
    const Interval interval{activity.start_ns(), std::max(activity.start_ns(), activity.end_ns())};
    by_device[activity.device()].push_back({interval, activity.launch()});
    AddCall(activities_, activity.name(), attribution.LauncherOf(activity.launch()), interval.length_ns());
    if (activity.kind() == proto::DeviceActivities::Activity::COPY)
      copy_ns_ += static_cast<double>(interval.length_ns());
  }
  for (auto& [device, all_work] : by_device) {
    std::ranges::sort(all_work, {}, [](const Work& work) { return work.interval.start_ns; });
    uint64_t busy_to_ns = all_work[0].interval.start_ns;
    for (const auto& [interval, launch] : all_work) {
      const auto [start_ns, end_ns] = interval;
      if (start_ns > busy_to_ns && !unusual.IsUnsteadyAt(busy_to_ns)) {
        idle_ns_ += static_cast<double>(start_ns - busy_to_ns);
        AddCall(idle_causes_, attribution.CauseOf({busy_to_ns, start_ns}, launch), attribution.LauncherOf(launch),
                start_ns - busy_to_ns);
      }
      busy_ns_ += static_cast<double>(std::max(end_ns, busy_to_ns) - std::max(start_ns, busy_to_ns));
      busy_to_ns = std::max(busy_to_ns, end_ns);
    }
  }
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
