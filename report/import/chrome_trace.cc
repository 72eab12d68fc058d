// Chrome's trace format: sorts its events into threads and GPU streams. producers.h says what each one means.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <set>

#include "platform/text.h"
#include "report/import/foreign.h"
#include "report/import/producers.h"
#include "report/import/trace.h"
#include "report/import/trace_events.h"

namespace scull::core {
namespace {

using Activity = proto::DeviceActivities::Activity;
using Name = proto::EventName;

const std::map<std::string_view, Activity::Kind> kActivities = {
    {"kernel", Activity::KERNEL}, {"Kernel", Activity::KERNEL},   {"gpu_memcpy", Activity::COPY},
    {"Memcpy", Activity::COPY},   {"gpu_memset", Activity::FILL}, {"Memset", Activity::FILL}};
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

// Paddle shows each thread twice, as "12(Python)" and "12(C++)", though the events of the two nest.
void DropLanguage(std::string& thread) {
  for (const std::string_view language : {"(Python)", "(C++)"}) {
    if (thread.ends_with(language)) thread.erase(thread.size() - language.size());
  }
}

// TensorFlow shows a stream as a process, "/gpu:0/stream:12 Compute", and repeats them all in two more.
struct GpuProcess {
  int64_t device = 0;
  std::optional<int64_t> stream;
  bool is_summary = false;
};

GpuProcess GpuProcessOf(std::string name) {
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  const std::optional<int64_t> device = NumberAfter(name, "gpu:");
  if (!device) return {};
  return {*device, NumberAfter(name, "/stream:"),
          name.find("/stream:all") != std::string::npos || name.find("/memcpy") != std::string::npos};
}

class ChromeImport {
 public:
  void Add(TraceEvent& event) {
    if (trace_.producer.empty()) trace_.producer = ProducerOf(event);
    DropLanguage(event.tid);
    if (event.phase == "M") DropLanguage(event.label);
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
    const bool is_python = event.category == "python_function";
    Slice slice = SliceOf(event, end_ns);
    if (slice.kind == Name::GPU_API) slice.launch = LaunchOf(event);
    if (event.phase == "X") {
      (is_python ? thread.python_calls : thread.slices).push_back(std::move(slice));
    } else {
      thread.marks.emplace_back(event.phase == "B", std::move(slice));
    }
  }

  Trace Finish() {
    std::set<int64_t> devices_with_streams;
    for (auto& [ids, thread] : threads_) {
      PairMarks(thread);
      if (const GpuProcess gpu = GpuProcessOf(NameOfProcess(ids.first)); gpu.stream)
        devices_with_streams.insert(gpu.device);
    }
    std::erase_if(threads_, [&](const auto& entry) {
      return TakeAsGpuStream(GpuProcessOf(NameOfProcess(entry.first.first)), entry.second, devices_with_streams);
    });
    if (trace_.producer == kTensorFlow || trace_.producer == kOnnxRuntime) CompleteGraphRuns();
    std::map<std::string, uint64_t> process_numbers;
    bool has_steps = false;
    bool has_python_calls = false;
    for (uint64_t number = 0; auto& [ids, thread] : threads_) {
      // TensorFlow's processes are the devices of one.
      const uint64_t process = trace_.producer == kTensorFlow
                                   ? 0
                                   : process_numbers.try_emplace(ids.first, process_numbers.size()).first->second;
      const uint64_t id = ForeignThreadId(process, number++);
      const std::string name =
          fmt::format("{}, {}", NameOfProcess(ids.first), thread.name.empty() ? "thread " + ids.second : thread.name);
      has_steps |= std::ranges::count(thread.slices, Name::STEP, &Slice::kind) > 0;
      has_python_calls |= !thread.python_calls.empty();
      AddByTime({name, std::move(thread.slices), id}, trace_);
      AddByTime({name + std::string(kPythonTrackSuffix), std::move(thread.python_calls), id}, trace_);
    }
    if (trace_.producer == kPyTorch && !has_steps)
      trace_.notices.emplace_back("The trace marks no steps. Give the profiler a schedule, and call its step().");
    if (has_python_calls) {
      trace_.notices.emplace_back(
          "Python's time between the ops counts as ranges. Recording stacks slows Python, so it is less without them.");
    }
    if (asynchronous_ > 0)
      trace_.notices.push_back(fmt::format("Left out: {}, of no thread.", Count(asynchronous_, "asynchronous event")));
    return std::move(trace_);
  }

 private:
  struct Thread {
    std::string name;
    std::vector<Slice> slices;
    // A range begins within one call and ends within another, so the calls cannot share a track with it.
    std::vector<Slice> python_calls;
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
    trace_.activities.push_back({std::move(activity), event.start_ns.value_or(0), end_ns, NodeOfEvent(event.launcher)});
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

  std::string NameOfProcess(const std::string& pid) const {
    return processes_.contains(pid) ? processes_.at(pid) : "process " + pid;
  }

  // Returns whether the thread is one of a GPU's.
  bool TakeAsGpuStream(const GpuProcess& gpu, const Thread& thread, const std::set<int64_t>& devices_with_streams) {
    if (!gpu.stream && (!gpu.is_summary || devices_with_streams.contains(gpu.device))) return gpu.is_summary;
    for (const Slice& slice : thread.slices) {
      AddActivity({.name = slice.name, .start_ns = slice.start_ns, .device = gpu.device, .stream = gpu.stream},
                  slice.name.starts_with("MEMCPY") ? Activity::COPY : Activity::KERNEL, slice.end_ns);
      if (slice.op != nullptr) trace_.activities.back().node = slice.op->instance;
    }
    return true;
  }

  void CompleteGraphRuns() {
    std::vector<Slice*> ops;
    std::map<std::string, std::vector<int64_t>> starts_ns;  // Of runs, by process.
    std::vector<Slice*> runs;
    for (auto& [ids, thread] : threads_) {
      for (Slice& slice : thread.slices) {
        if (slice.op != nullptr) ops.push_back(&slice);
        if (slice.op != nullptr && slice.op->instance == "_SOURCE") starts_ns[ids.first].push_back(slice.start_ns);
        if (slice.kind == Name::STEP || slice.name == "session_initialization") runs.push_back(&slice);
      }
    }
    LinkKernelsByNode(ops, trace_.activities, launches_.size());
    // A session's first run allocates its memory and starts its threads.
    std::ranges::stable_sort(runs, {}, &Slice::start_ns);
    for (size_t index = 1; index < runs.size(); ++index) runs[index]->is_cold = runs[index - 1]->kind != Name::STEP;
    if (trace_.producer != kTensorFlow || std::ranges::count(runs, Name::STEP, &Slice::kind) > 0) return;
    // Each device begins each run with its own _SOURCE.
    std::vector<int64_t> earliest_ns;
    for (auto& [pid, own_ns] : starts_ns) {
      std::ranges::sort(own_ns);
      if (own_ns.size() == earliest_ns.size()) {
        std::ranges::transform(own_ns, earliest_ns, earliest_ns.begin(), std::ranges::min);
      } else if (own_ns.size() > earliest_ns.size()) {
        earliest_ns = own_ns;
      }
    }
    std::vector<Slice> steps = TensorFlowRuns(ops, trace_.activities, std::move(earliest_ns));
    processes_["session"] = "session";
    Thread& session = threads_[{"session", "0"}];
    session.name = "runs";
    session.slices.insert(session.slices.end(), steps.begin(), steps.end());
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
