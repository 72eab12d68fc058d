#include "report/html/timeline_data.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

#include "report/formats/view.h"
#include "report/node_source.h"

namespace scull::core {
namespace {

using profiler::Timeline;
using profiler::TimelineEvent;
using Name = proto::EventName;

constexpr size_t kMostSlices = 40'000;
constexpr size_t kMostPlans = 16;
constexpr size_t kDeepestSlice = 24;

using Windows = std::map<std::string, Interval>;

class WindowFinder final : public profiler::EventVisitor {
 public:
  explicit WindowFinder(double p50_ns) : p50_ns_(p50_ns) {}

  void Begin(const TimelineEvent& /*event*/) override {}
  void End(const TimelineEvent& event) override {
    if (!event.Is(Name::STEP) || event.aggregated != nullptr) return;
    const auto keep_if = [&](const char* name, auto is_better) {
      const Interval step{event.start_ns, event.end_ns};
      if (Interval& kept = windows.try_emplace(name, step).first->second; is_better(step, kept)) kept = step;
    };
    const auto off_median = [&](const Interval& step) {
      return std::abs(static_cast<double>(step.length_ns()) - p50_ns_);
    };
    keep_if("first", [](const Interval& step, const Interval& kept) { return step.start_ns < kept.start_ns; });
    if (event.outcome != static_cast<uint32_t>(profiler::StepKind::kSteady)) return;
    keep_if("typical", [&](const Interval& step, const Interval& kept) { return off_median(step) < off_median(kept); });
    keep_if("slowest", [](const Interval& step, const Interval& kept) { return step.length_ns() > kept.length_ns(); });
  }

  Windows windows;

 private:
  const double p50_ns_;
};

struct Slice {
  uint64_t track;
  Interval time;
  size_t depth;
  std::string_view name;
  const char* kind;
  uint32_t node;
  bool is_in_window = false;
};

class SliceCollector final : public profiler::EventVisitor {
 public:
  explicit SliceCollector(const Windows& windows) : windows_(windows) {}

  void Begin(const TimelineEvent& event) override { ++depths_[event.thread]; }
  void End(const TimelineEvent& event) override {
    const size_t depth = --depths_[event.thread];
    if (event.aggregated != nullptr || depth >= kDeepestSlice) return;
    const char* kind = event.Is(Name::STEP)     ? NameOfStepKind(event.outcome)
                       : event.Is(Name::OP)     ? "op"
                       : event.Is(Name::DETAIL) ? "detail"
                                                : "range";
    Add({event.thread, {event.start_ns, event.end_ns}, depth, event.name->text(), kind, event.node});
  }

  void Add(Slice slice) {
    for (const auto& [name, window] : windows_)
      slice.is_in_window |= slice.time.end_ns > window.start_ns && slice.time.start_ns < window.end_ns;
    slices_.push_back(slice);
    if (slices_.size() == 2 * kMostSlices) Trim();
  }

  std::vector<Slice> Finish() {
    Trim();
    std::ranges::sort(slices_, {},
                      [](const Slice& slice) { return std::tuple(slice.track, slice.time.start_ns, slice.depth); });
    return std::move(slices_);
  }

  bool is_trimmed = false;

 private:
  void Trim() {
    if (slices_.size() <= kMostSlices) return;
    std::ranges::nth_element(slices_, slices_.begin() + kMostSlices, std::greater(),
                             [](const Slice& slice) { return std::pair(slice.is_in_window, slice.time.length_ns()); });
    slices_.resize(kMostSlices);
    is_trimmed = true;
  }

  const Windows& windows_;
  std::unordered_map<uint32_t, size_t> depths_;
  std::vector<Slice> slices_;
};

// Threads keep their ids, and the GPUs' streams come after them.
std::map<uint64_t, std::string> AddStreams(const Timeline& timeline, SliceCollector& collector) {
  std::map<uint64_t, std::string> tracks;
  for (const auto& [id, thread] : timeline.threads()) tracks[id] = thread.name();
  for (const auto& activity : timeline.device().activities()) {
    const uint64_t track = (uint64_t{activity.device()} + 1) << 32 | activity.stream();
    if (!tracks.contains(track)) tracks[track] = fmt::format("GPU {}, stream {}", activity.device(), activity.stream());
    collector.Add(
        {track, {activity.start_ns(), std::max(activity.start_ns(), activity.end_ns())}, 0, activity.name(), "gpu", 0});
  }
  return tracks;
}

void WritePlan(const TimedPlan& timed, JsonWriter& json) {
  const proto::Plan& plan = *timed.plan;
  json.BeginObject().Key("first").Count(plan.first_node_id()).Key("nodes").BeginArray();
  for (const proto::Plan::Node& node : plan.nodes()) {
    json.String(fmt::format("{}\n{} -> {}", SourceOf({&plan, &node}), ShapesText(plan, node.inputs()),
                            ShapesText(plan, node.outputs())));
  }
  json.EndArray().Key("edges").BeginArray();
  for (const proto::Plan::Edge& edge : plan.edges()) {
    if (edge.kind() != proto::Plan::Edge::REUSE) json.BeginArray().Count(edge.from()).Count(edge.to()).EndArray();
  }
  json.EndArray().Key("critical").BeginArray();
  for (const int node : FindCriticalPath(plan, timed.NodeNs()).nodes) json.Int(node);
  json.EndArray().EndObject();
}

void WriteSlices(const std::vector<Slice>& slices, std::map<uint64_t, std::string> tracks, JsonWriter& json) {
  std::unordered_map<std::string_view, size_t> index_of;
  std::vector<std::string_view> texts;
  const auto text = [&](std::string_view value) {
    if (index_of.try_emplace(value, texts.size()).second) texts.push_back(value);
    return index_of[value];
  };
  json.Key("tracks").BeginArray();
  for (auto slice = slices.begin(); slice != slices.end();) {
    const uint64_t track = slice->track;
    json.BeginObject().Key("name").String(tracks[track]).Key("slices").BeginArray();
    for (; slice != slices.end() && slice->track == track; ++slice) {
      json.BeginArray().Count(slice->time.start_ns).Count(slice->time.length_ns()).Count(slice->depth);
      json.Count(text(slice->name)).Count(text(slice->kind)).Count(slice->node).EndArray();
    }
    json.EndArray().EndObject();
  }
  json.EndArray().Key("texts").BeginArray();
  for (const std::string_view value : texts) json.String(value);
  json.EndArray();
}

}  // namespace

void WriteTimelineData(const Analysis& analysis, JsonWriter& json) {
  const Timeline& timeline = analysis.files.front().timeline();
  WindowFinder finder(analysis.events.steps.steady().p50_ns);
  timeline.Replay(finder);
  SliceCollector collector(finder.windows);
  timeline.Replay(collector);
  std::map<uint64_t, std::string> tracks = AddStreams(timeline, collector);
  const std::vector<Slice> slices = collector.Finish();

  json.BeginObject()
      .Key("trimmed")
      .Bool(collector.is_trimmed)
      .Key("files")
      .Count(analysis.files.size())
      .Key("windows")
      .BeginObject();
  for (const auto& [name, window] : finder.windows)
    json.Key(name).BeginArray().Count(window.start_ns).Count(window.end_ns).EndArray();
  json.EndObject();
  WriteSlices(slices, std::move(tracks), json);
  json.Key("plans").BeginArray();
  std::set<const proto::Plan*> shown;
  for (const Slice& slice : slices) {
    if (slice.is_in_window) shown.insert(timeline.FindNode(slice.node).plan);
  }
  for (const TimedPlan& timed : analysis.plans) {
    if (timed.timeline == &timeline && (shown.contains(timed.plan) || analysis.plans.size() <= kMostPlans))
      WritePlan(timed, json);
  }
  json.EndArray().EndObject();
}

}  // namespace scull::core
