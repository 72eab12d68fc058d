#include "report/chrome_trace.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>
#include <unordered_map>

#include "platform/profiler/timeline.h"
#include "report/node_source.h"

namespace scull::core {
namespace {

using profiler::Timeline;
using profiler::TimelineEvent;

class TraceWriter final : public profiler::EventVisitor {
 public:
  TraceWriter(const Timeline& timeline, int64_t index, JsonWriter& json)
      : timeline_(timeline), host_pid_(2 * index + 1), gpu_pid_(2 * index + 2), json_(json) {}

  void Write(const std::string& path) {
    Name("process_name", host_pid_, 0, path);
    for (const auto& [id, thread] : timeline_.threads()) {
      Name("thread_name", host_pid_, TrackOf(id), fmt::format("thread{} ({})", id, thread.name()));
    }
    timeline_.Replay(*this);
    WriteDeviceActivity(path);
  }

  void Begin(const TimelineEvent& event) override {
    Track& track = tracks_[event.thread];
    track.open.push_back(track.held.size());
    track.held.push_back(event);
  }

  // Viewers nest slices that start together by their order in the file, so a parent is written before its children,
  // once its end is known.
  void End(const TimelineEvent& event) override {
    Track& track = tracks_[event.thread];
    track.held[track.open.back()] = event;
    track.open.pop_back();
    if (!track.open.empty()) return;
    for (const TimelineEvent& held : track.held) WriteSlice(held);
    track.held.clear();
  }

  void Launch(uint32_t thread, uint32_t launch, uint64_t time_ns) override {
    if (!tracks_[thread].open.empty()) launches_[launch] = {thread, time_ns};
  }

 private:
  struct Track {
    std::vector<TimelineEvent> held;
    std::vector<size_t> open;
  };

  static int64_t TrackOf(uint32_t thread) { return int64_t{thread} + 1; }

  JsonWriter& BeginEvent(const char* phase, std::string_view name, int64_t pid, int64_t tid) {
    return json_.BeginObject().Key("ph").String(phase).Key("name").String(name).Key("pid").Int(pid).Key("tid").Int(tid);
  }

  void Name(const char* what, int64_t pid, int64_t tid, std::string_view name) {
    BeginEvent("M", what, pid, tid).Key("args").BeginObject().Key("name").String(name).EndObject().EndObject();
  }

  void BeginSlice(std::string_view name, const char* category, int64_t pid, int64_t tid, uint64_t start_ns,
                  uint64_t end_ns) {
    BeginEvent("X", name, pid, tid).Key("cat").String(category).Key("ts").Microseconds(start_ns);
    json_.Key("dur").Microseconds(std::max(start_ns, end_ns) - start_ns).Key("args").BeginObject();
  }

  void WriteSlice(const TimelineEvent& event) {
    const bool is_step = event.name->kind() == proto::EventName::STEP;
    const char* category = event.name->kind() == proto::EventName::OP ? "cpu_op" : "user_annotation";
    BeginSlice(is_step ? fmt::format("ProfilerStep#{}", steps_++) : event.name->text(), category, host_pid_,
               TrackOf(event.thread), event.start_ns, event.end_ns);
    constexpr std::array kOutcomes = {"failed", "steady", "new-shape", "cold"};
    if (is_step && event.finished && event.outcome < kOutcomes.size())
      json_.Key("kind").String(kOutcomes[event.outcome]);
    if (!event.finished) json_.Key("unfinished").Bool(true);
    if (const profiler::PlannedNode planned = timeline_.FindNode(event.node); planned.node != nullptr)
      Describe(planned);
    json_.EndObject().EndObject();
  }

  void Describe(const profiler::PlannedNode& planned) {
    json_.Key("source").String(SourceOf(planned));
    json_.Key("flops")
        .Int(planned.node->flops())
        .Key("bytes")
        .Int(planned.node->bytes())
        .Key("Input Dims")
        .BeginArray();
    for (const uint32_t input : planned.node->inputs()) {
      json_.BeginArray();
      for (const int64_t dim : planned.plan->values(static_cast<int>(input)).shape()) json_.Int(dim);
      json_.EndArray();
    }
    json_.EndArray();
  }

  void WriteDeviceActivity(const std::string& path) {
    constexpr std::array kCategories = {"kernel", "gpu_memcpy", "gpu_memset"};
    std::set<int64_t> named;
    int64_t arrow = gpu_pid_ << 32;
    for (const auto& activity : timeline_.device().activities()) {
      const int64_t track = int64_t{activity.stream()} + 1;
      if (named.empty()) Name("process_name", gpu_pid_, 0, fmt::format("{} (GPU {})", path, activity.device()));
      if (named.insert(track).second) Name("thread_name", gpu_pid_, track, fmt::format("stream {}", activity.stream()));
      const auto kind = static_cast<size_t>(activity.kind());
      BeginSlice(activity.name(), kCategories[kind < kCategories.size() ? kind : 0], gpu_pid_, track,
                 activity.start_ns(), activity.end_ns());
      json_.Key("stream").Count(activity.stream()).Key("correlation").Count(activity.launch());
      if (activity.bytes() > 0) json_.Key("bytes").Count(activity.bytes());
      json_.EndObject().EndObject();

      const auto launch = launches_.find(activity.launch());
      if (launch == launches_.end()) continue;
      BeginEvent("s", "ac2g", host_pid_, TrackOf(launch->second.first))
          .Key("cat")
          .String("ac2g")
          .Key("id")
          .Int(++arrow);
      json_.Key("ts").Microseconds(launch->second.second).EndObject();
      BeginEvent("f", "ac2g", gpu_pid_, track).Key("cat").String("ac2g").Key("id").Int(arrow).Key("bp").String("e");
      json_.Key("ts").Microseconds(activity.start_ns()).EndObject();
    }
  }

  const Timeline& timeline_;
  const int64_t host_pid_;
  const int64_t gpu_pid_;
  JsonWriter& json_;
  uint64_t steps_ = 0;
  std::unordered_map<uint32_t, Track> tracks_;
  std::unordered_map<uint32_t, std::pair<uint32_t, uint64_t>> launches_;  // The thread and the time.
};

}  // namespace

void WriteChromeTrace(std::span<const std::string> paths, TextSink sink) {
  JsonWriter json(sink);
  json.BeginObject().Key("displayTimeUnit").String("ns").Key("traceEvents").BeginArray();
  for (int64_t index = 0; index < std::ssize(paths); ++index) {
    const Timeline timeline(paths[index]);
    TraceWriter(timeline, index, json).Write(paths[index]);
  }
  json.EndArray().EndObject();
}

}  // namespace scull::core
