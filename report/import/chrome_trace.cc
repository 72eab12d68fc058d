// Chrome's trace format, with what PyTorch, Paddle, TensorFlow and ONNX Runtime each mean by their categories.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <set>

#include "platform/text.h"
#include "report/import/trace.h"
#include "report/import/trace_events.h"

namespace scull::core {
namespace {

using Activity = proto::DeviceActivities::Activity;
using Name = proto::EventName;

const std::map<std::string_view, Activity::Kind> kActivities = {
    {"kernel", Activity::KERNEL}, {"Kernel", Activity::KERNEL},   {"gpu_memcpy", Activity::COPY},
    {"Memcpy", Activity::COPY},   {"gpu_memset", Activity::FILL}, {"Memset", Activity::FILL}};
const std::map<std::string_view, Name::Kind> kKinds = {{"cpu_op", Name::OP},
                                                       {"Operator", Name::OP},
                                                       {"Op", Name::OP},
                                                       {"Node", Name::OP},
                                                       {"cuda_runtime", Name::GPU_API},
                                                       {"cuda_driver", Name::GPU_API},
                                                       {"CudaRuntime", Name::GPU_API},
                                                       {"Runtime", Name::GPU_API},
                                                       {"scull", Name::DETAIL}};
// These repeat time that other events have.
const std::set<std::string_view> kEchoes = {"cuda_sync", "gpu_user_annotation", "Trace"};

std::optional<int64_t> NumberAfter(std::string_view text, std::string_view prefix) {
  const size_t at = text.find(prefix);
  int64_t number = 0;
  const bool found =
      at != std::string::npos &&
      std::from_chars(text.data() + at + prefix.size(), text.data() + text.size(), number).ec == std::errc();
  return found ? std::optional(number) : std::nullopt;
}

// Paddle ends each name with the length: "mul[2.406 ms]". Returns whether it did.
bool DropLength(std::string& name) {
  const size_t open = name.rfind('[');
  const bool has_length = open != std::string::npos && (name.ends_with(" ms]") || name.ends_with(" us]")) &&
                          name.find_first_not_of("0123456789.", open + 1) == name.size() - 4;
  if (has_length) name.resize(open);
  return has_length;
}

class ChromeImport {
 public:
  void Add(TraceEvent& event) {
    if (event.phase == "M" && event.name == "process_name") processes_[event.pid] = event.label;
    if (event.phase == "M" && event.name == "thread_name") threads_[{event.pid, event.tid}].name = event.label;
    asynchronous_ += event.phase == "b" || event.phase == "S" ? 1 : 0;
    if ((event.phase != "X" && event.phase != "B" && event.phase != "E") || kEchoes.contains(event.category)) return;
    if (!event.start_ns) {
      ++trace_.untimed;
      return;
    }
    // Paddle cuts ts to whole microseconds, which would turn neighbours into children.
    if (DropLength(event.name) && event.exact_start_ns) event.start_ns = event.exact_start_ns;
    const int64_t end_ns = *event.start_ns + std::max<int64_t>(event.length_ns.value_or(0), 0);
    latest_ns_ = std::max(latest_ns_, end_ns);
    if (const auto kind = kActivities.find(event.category); kind != kActivities.end() && event.phase == "X") {
      return AddActivity(event, kind->second, end_ns);
    }
    Thread& thread = threads_[{event.pid, event.tid}];
    const auto known = kKinds.find(event.category);
    // In scull's own traces Paddle's name is that of a user's range, which holds the steps.
    const bool is_step = event.name.starts_with("ProfilerStep#") ||
                         (event.name.starts_with("ProfileStep#") && event.category != "user_annotation");
    Slice slice{std::move(event.name),
                is_step                 ? Name::STEP
                : known != kKinds.end() ? known->second
                                        : Name::RANGE,
                *event.start_ns, end_ns};
    if (is_step) slice.name = "step";
    if (slice.kind == Name::GPU_API) slice.launch = LaunchOf(event);
    if (event.phase == "X") {
      thread.slices.push_back(std::move(slice));
    } else {
      thread.marks.emplace_back(event.phase == "B", std::move(slice));
    }
  }

  Trace Finish() {
    for (auto& [ids, thread] : threads_) {
      PairMarks(thread);
      const std::string process = processes_.contains(ids.first) ? processes_.at(ids.first) : "process " + ids.first;
      if (!TakeAsGpuStream(process, thread)) {
        AddByTime(fmt::format("{}, {}", process, thread.name.empty() ? "thread " + ids.second : thread.name),
                  std::move(thread.slices), trace_);
      }
    }
    if (asynchronous_ > 0)
      trace_.notices.push_back(fmt::format("Left out: {}, of no thread.", Count(asynchronous_, "asynchronous event")));
    return std::move(trace_);
  }

 private:
  struct Thread {
    std::string name;
    std::vector<Slice> slices;
    std::vector<std::pair<bool, Slice>> marks;  // True for a beginning.
  };

  uint32_t LaunchOf(const TraceEvent& event) {
    return event.correlation ? launches_.try_emplace(*event.correlation, launches_.size() + 1).first->second : 0;
  }

  void AddActivity(const TraceEvent& event, Activity::Kind kind, int64_t end_ns) {
    Activity activity;
    activity.set_kind(kind);
    activity.set_name(event.name);
    activity.set_launch(LaunchOf(event));
    activity.set_device(event.device.value_or(0));
    activity.set_stream(event.stream.value_or(NumberAfter(event.tid, "").value_or(0)));
    activity.set_bytes(event.bytes.value_or(0));
    trace_.activities.push_back({std::move(activity), event.start_ns.value_or(0), end_ns});
  }

  void PairMarks(Thread& thread) {
    std::ranges::stable_sort(thread.marks, {}, [](const auto& mark) { return mark.second.start_ns; });
    std::vector<size_t> open;
    for (auto& [begins, slice] : thread.marks) {
      if (begins) {
        open.push_back(thread.slices.size());
        thread.slices.push_back(std::move(slice));
      } else if (open.empty()) {
        ++trace_.untimed;
      } else {
        thread.slices[open.back()].end_ns = slice.start_ns;
        open.pop_back();
      }
    }
    for (const size_t index : open) {
      thread.slices[index].end_ns = latest_ns_ + 1;  // Past all else, so that all that follows is inside it.
      thread.slices[index].finished = false;
    }
  }

  // TensorFlow shows a stream as a process, "/gpu:0/stream:12 Compute", and repeats them all in two more.
  bool TakeAsGpuStream(std::string process, const Thread& thread) {
    std::ranges::transform(process, process.begin(), [](unsigned char letter) { return std::tolower(letter); });
    const std::optional<int64_t> device = NumberAfter(process, "gpu:");
    const std::optional<int64_t> stream = NumberAfter(process, "/stream:");
    if (!device) return false;
    if (!stream)
      return process.find("/stream:all") != std::string::npos || process.find("/memcpy") != std::string::npos;
    for (const Slice& slice : thread.slices) {
      AddActivity({.name = slice.name, .start_ns = slice.start_ns, .device = device, .stream = stream},
                  slice.name.starts_with("MEMCPY") ? Activity::COPY : Activity::KERNEL, slice.end_ns);
    }
    return true;
  }

  Trace trace_;
  std::map<std::string, std::string> processes_;
  std::map<std::pair<std::string, std::string>, Thread> threads_;
  std::map<int64_t, uint32_t> launches_;  // By correlation.
  int64_t latest_ns_ = -kLatestTraceNs;
  uint64_t asynchronous_ = 0;
};

}  // namespace

std::optional<Trace> ImportChromeTrace(std::string bytes) {
  ChromeImport importer;
  const TraceScan scan = ForEachTraceEvent(bytes, [&](TraceEvent& event) { importer.Add(event); });
  if (!scan.is_trace) return std::nullopt;
  Trace trace = importer.Finish();
  trace.complete = scan.complete;
  if (scan.unreadable > 0)
    trace.notices.push_back(fmt::format("Left out: {} of invalid JSON.", Count(scan.unreadable, "event")));
  return trace;
}

}  // namespace scull::core
