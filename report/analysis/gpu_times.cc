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
    const Name* outer = OwnerOn(event.thread);
    const bool owns = event.name->kind() == Name::OP ||
                      (event.name->kind() == Name::RANGE && (outer == nullptr || outer->kind() != Name::OP));
    owners_[event.thread].push_back(owns ? event.name : outer);
  }

  void End(const profiler::TimelineEvent& event) override {
    owners_[event.thread].pop_back();
    if (event.Is(Name::GPU_API) && event.tallied == nullptr)
      AddCall(api_calls_, event.name->text(), OwnerOn(event.thread), event.end_ns - event.start_ns);
  }

  void Launch(uint32_t thread, uint32_t launch, uint64_t /*time_ns*/) override {
    launchers_.try_emplace(launch, OwnerOn(thread));
  }

  const Name* LauncherOf(uint32_t launch) const {
    return launch != 0 && launchers_.contains(launch) ? launchers_.at(launch) : nullptr;
  }

 private:
  const Name* OwnerOn(uint32_t thread) { return owners_[thread].empty() ? nullptr : owners_[thread].back(); }

  std::map<std::string, GpuRow>& api_calls_;
  std::unordered_map<uint32_t, std::vector<const Name*>> owners_;  // By thread, for each open event.
  std::unordered_map<uint32_t, const Name*> launchers_;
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
  std::map<uint32_t, std::vector<Interval>> by_device;
  for (const auto& activity : timeline.device().activities()) {
    const Interval& interval = by_device[activity.device()].emplace_back(
        Interval{activity.start_ns(), std::max(activity.start_ns(), activity.end_ns())});
    AddCall(activities_, activity.name(), attribution.LauncherOf(activity.launch()), interval.length_ns());
    if (activity.kind() == proto::DeviceActivities::Activity::COPY)
      copy_ns_ += static_cast<double>(interval.length_ns());
  }
  for (auto& [device, intervals] : by_device) {
    std::ranges::sort(intervals, {}, &Interval::start_ns);
    uint64_t busy_to_ns = intervals[0].start_ns;
    for (const auto& [start_ns, end_ns] : intervals) {
      if (start_ns > busy_to_ns && !unusual.IsUnsteadyAt(busy_to_ns))
        idle_ns_ += static_cast<double>(start_ns - busy_to_ns);
      busy_ns_ += static_cast<double>(std::max(end_ns, busy_to_ns) - std::max(start_ns, busy_to_ns));
      busy_to_ns = std::max(busy_to_ns, end_ns);
    }
  }
}

std::vector<GpuRow> GpuTimes::Activities() const { return LongestFirst(activities_); }
std::vector<GpuRow> GpuTimes::ApiCalls() const { return LongestFirst(api_calls_); }

std::string ReadableKernelName(const std::string& name) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  const std::string full = Demangled(name);
  std::string_view rest = full;
  if (rest.starts_with("void ")) rest.remove_prefix(5);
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
