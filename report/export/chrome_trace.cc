#include "report/export/chrome_trace.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>
#include <unordered_map>

#include "platform/error.h"
#include "platform/text.h"
#include "report/analysis/steps.h"
#include "report/import/profile_file.h"
#include "report/job_clock.h"
#include "report/node_source.h"

namespace scull::core {
namespace {

using profiler::Timeline;
using profiler::TimelineEvent;

class StepFinder final : public profiler::EventVisitor {
 public:
  explicit StepFinder(StepRange range) : range_(range) {}

  void Begin(const TimelineEvent& event) override {
    if (!event.Is(proto::EventName::STEP) || event.aggregated != nullptr) return;
    is_wanted_[event.thread].push_back(count >= range_.first && count <= range_.last);
    ++count;
  }

  void End(const TimelineEvent& event) override {
    if (!event.Is(proto::EventName::STEP) || event.aggregated != nullptr) return;
    if (is_wanted_[event.thread].back())
      window = {std::min(window.start_ns, event.start_ns), std::max(window.end_ns, event.end_ns)};
    is_wanted_[event.thread].pop_back();
  }

  Interval window{UINT64_MAX, 0};
  uint64_t count = 0;

 private:
  const StepRange range_;
  std::unordered_map<uint32_t, std::vector<bool>> is_wanted_;  // By thread, for each open step.
};

Interval WindowOf(const Timeline& timeline, const std::string& path, std::optional<StepRange> steps) {
  if (!steps) return {0, UINT64_MAX};
  StepFinder finder(*steps);
  timeline.Replay(finder);
  Require(finder.count > steps->first, "{}: has {}, numbered from 0; choose a range among them", Printable(path),
          Count(finder.count, "step"));
  return finder.window;
}

const char* CategoryOf(const proto::EventName& name) {
  switch (name.kind()) {
    case proto::EventName::OP:
      return "cpu_op";
    case proto::EventName::GPU_API:
      return "cuda_runtime";
    case proto::EventName::DETAIL:
      return "scull";
    default:
      return "user_annotation";
  }
}

class TraceWriter final : public profiler::EventVisitor {
 public:
  TraceWriter(const Timeline& timeline, Interval window, int64_t index, JsonWriter& json)
      : timeline_(timeline),
        clock_(timeline),
        window_(window),
        host_pid_(2 * index + 1),
        gpu_pid_(2 * index + 2),
        json_(json) {}

  void Write(const std::string& label) {
    Name("process_name", host_pid_, 0, label);
    for (const auto& [id, thread] : timeline_.threads()) {
      Name("thread_name", host_pid_, TrackOf(id), fmt::format("thread{} ({})", id, thread.name()));
    }
    timeline_.Replay(*this);
    WriteDeviceActivity(label);
  }

  void Begin(const TimelineEvent& event) override {
    if (event.aggregated != nullptr) return;
    Track& track = tracks_[event.thread];
    track.open.push_back(track.held.size());
    track.held.push_back({event, event.Is(proto::EventName::STEP) ? steps_++ : 0});
  }

  // Viewers nest slices that start together by their order in the file, so a parent is written before its children,
  // once its end is known.
  void End(const TimelineEvent& event) override {
    if (event.aggregated != nullptr) return;
    Track& track = tracks_[event.thread];
    track.held[track.open.back()].event = event;
    if (!IsInWindow(event.start_ns, event.end_ns)) track.held.resize(track.open.back());
    track.open.pop_back();
    if (!track.open.empty()) return;
    for (const Held& held : track.held) WriteSlice(held);
    track.held.clear();
  }

  void Launch(uint32_t thread, uint32_t launch, uint64_t time_ns) override {
    Track& track = tracks_[thread];
    if (track.open.empty() || !IsInWindow(time_ns, time_ns)) return;
    launches_[launch] = {thread, time_ns};
    if (Held& launcher = track.held[track.open.back()]; launcher.event.Is(proto::EventName::GPU_API))
      launcher.number = launch;
  }

 private:
  struct Held {
    TimelineEvent event;
    uint64_t number = 0;  // Of a step, or of the launch that an API call made.
  };
  struct Track {
    std::vector<Held> held;
    std::vector<size_t> open;
  };

  bool IsInWindow(uint64_t start_ns, uint64_t end_ns) const {
    return end_ns >= window_.start_ns && start_ns <= window_.end_ns;
  }

  static int64_t TrackOf(uint32_t thread) { return int64_t{thread} + 1; }

  JsonWriter& BeginEvent(const char* phase, std::string_view name, int64_t pid, int64_t tid) {
    return json_.BeginObject().Key("ph").String(phase).Key("name").String(name).Key("pid").Int(pid).Key("tid").Int(tid);
  }

  void Name(const char* what, int64_t pid, int64_t tid, std::string_view name) {
    BeginEvent("M", what, pid, tid).Key("args").BeginObject().Key("name").String(name).EndObject().EndObject();
  }

  void BeginSlice(std::string_view name, const char* category, int64_t pid, int64_t tid, uint64_t start_ns,
                  uint64_t end_ns) {
    BeginEvent("X", name, pid, tid).Key("cat").String(category).Key("ts").Microseconds(clock_(start_ns));
    json_.Key("dur").Microseconds(clock_(std::max(start_ns, end_ns)) - clock_(start_ns)).Key("args").BeginObject();
  }

  void WriteSlice(const Held& held) {
    const TimelineEvent& event = held.event;
    const bool is_step = event.Is(proto::EventName::STEP);
    BeginSlice(is_step ? fmt::format("ProfilerStep#{}", held.number) : event.name->text(), CategoryOf(*event.name),
               host_pid_, TrackOf(event.thread), event.start_ns, event.end_ns);
    if (is_step && event.finished) json_.Key("kind").String(NameOfStepKind(event.outcome));
    if (!is_step && held.number != 0) json_.Key("correlation").Count(held.number);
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

  void WriteDeviceActivity(const std::string& label) {
    constexpr std::array kCategories = {"kernel", "gpu_memcpy", "gpu_memset"};
    constexpr int64_t kStreamsPerDevice = 1 << 20;
    std::set<int64_t> named;
    int64_t arrow = gpu_pid_ << 32;
    for (const auto& activity : timeline_.device().activities()) {
      if (!IsInWindow(activity.start_ns(), activity.end_ns()) && !launches_.contains(activity.launch())) continue;
      const int64_t track = kStreamsPerDevice * activity.device() + activity.stream() + 1;
      if (named.empty()) Name("process_name", gpu_pid_, 0, label + " (GPU)");
      if (named.insert(track).second)
        Name("thread_name", gpu_pid_, track, fmt::format("GPU {}, stream {}", activity.device(), activity.stream()));
      const auto kind = static_cast<size_t>(activity.kind());
      BeginSlice(activity.name(), kCategories[kind < kCategories.size() ? kind : 0], gpu_pid_, track,
                 activity.start_ns(), activity.end_ns());
      json_.Key("device")
          .Count(activity.device())
          .Key("stream")
          .Count(activity.stream())
          .Key("correlation")
          .Count(activity.launch());
      if (activity.bytes() > 0) json_.Key("bytes").Count(activity.bytes());
      json_.EndObject().EndObject();

      const auto launch = launches_.find(activity.launch());
      if (launch == launches_.end()) continue;
      BeginEvent("s", "ac2g", host_pid_, TrackOf(launch->second.first))
          .Key("cat")
          .String("ac2g")
          .Key("id")
          .Int(++arrow);
      json_.Key("ts").Microseconds(clock_(launch->second.second)).EndObject();
      BeginEvent("f", "ac2g", gpu_pid_, track).Key("cat").String("ac2g").Key("id").Int(arrow).Key("bp").String("e");
      json_.Key("ts").Microseconds(clock_(activity.start_ns())).EndObject();
    }
  }

  const Timeline& timeline_;
  const JobClock clock_;
  const Interval window_;
  const int64_t host_pid_;
  const int64_t gpu_pid_;
  JsonWriter& json_;
  uint64_t steps_ = 0;
  std::unordered_map<uint32_t, Track> tracks_;
  std::unordered_map<uint32_t, std::pair<uint32_t, uint64_t>> launches_;  // The thread and the time.
};

}  // namespace

void WriteChromeTrace(std::span<const LabelledProfile> profiles, TextSink sink, std::optional<StepRange> steps) {
  JsonWriter json(sink);
  json.BeginObject().Key("schemaVersion").Int(1);
  for (int64_t index = 0; index < std::ssize(profiles); ++index) {
    const ProfileFile file(profiles[index].path);
    const proto::Recording::Rank& rank = file.timeline().recording().rank();
    if (index == 0) {
      json.Key("distributedInfo").BeginObject().Key("rank").Int(rank.index());
      json.Key("world_size").Int(std::max(rank.count(), 1U)).EndObject();
      json.Key("displayTimeUnit").String("ns").Key("traceEvents").BeginArray();
    }
    const std::string& label = profiles[index].label;
    TraceWriter(file.timeline(), WindowOf(file.timeline(), profiles[index].path, steps), index, json)
        .Write(rank.count() > 0 ? fmt::format("rank {} on {} ({})", rank.index(), rank.host(), label) : label);
  }
  json.EndArray().EndObject();
}

}  // namespace scull::core
