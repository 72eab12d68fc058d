#include "report/html/timeline_data.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "platform/profiler/well_known.h"
#include "platform/text.h"
#include "report/job_clock.h"
#include "report/node_source.h"

namespace scull::core {
namespace {

using profiler::Timeline;
using profiler::TimelineEvent;
using Name = proto::EventName;

constexpr size_t kMostSlices = 30'000;
constexpr size_t kMostDescribedNodes = 4000;
constexpr size_t kDeepestSlice = 24;

// The file's index, and a thread's id or a number for a GPU's stream that comes after all of those.
using TrackId = std::pair<size_t, uint64_t>;

struct Slice {
  TrackId track;
  Interval time;
  size_t depth;
  std::string_view name;
  const char* kind;
  profiler::PlannedNode planned;
  bool is_in_window = false;

  std::pair<bool, uint64_t> importance() const { return {is_in_window, time.length_ns()}; }
};

class SliceCollector final : public profiler::EventVisitor {
 public:
  SliceCollector(const Analysis& analysis, std::vector<Interval> windows)
      : analysis_(analysis), windows_(UnionOf(std::move(windows))) {
    for (const ProfileFile& file : analysis.files) {
      AddFile(file.timeline());
      ++file_;
    }
    Trim();
    std::ranges::sort(slices, {},
                      [](const Slice& slice) { return std::tuple(slice.track, slice.time.start_ns, slice.depth); });
  }

  void Begin(const TimelineEvent& event) override { ++depths_[event.thread]; }
  void End(const TimelineEvent& event) override {
    const size_t depth = --depths_[event.thread];
    if (event.aggregated != nullptr || depth >= kDeepestSlice) return;
    Slice slice{{file_, event.thread}, {event.start_ns, event.end_ns}, depth, event.name->text(), "range",
                event.planned};
    if (!IsWorthKeeping(slice)) return;
    if (event.Is(Name::STEP)) {
      const ModelTimes* model = analysis_.ModelAt(*timeline_, event.model);
      slice.name = model != nullptr ? std::string_view(model->name) : "";
      slice.kind = NameOfStepKind(event.finished ? event.outcome : static_cast<uint32_t>(kRunningStep));
    } else if (event.Is(Name::DETAIL)) {
      slice.kind = slice.name == profiler::kCpuWaitName ? "cpu-wait" : "detail";
    } else if (event.Is(Name::OP)) {
      slice.kind = "op";
    }
    Keep(slice);
  }

  std::vector<Slice> slices;
  std::map<TrackId, std::string> track_names;
  bool is_trimmed = false;

 private:
  void AddFile(const Timeline& timeline) {
    timeline_ = &timeline;
    clock_.emplace(timeline);
    timeline.Replay(*this);
    const std::string label = FileLabel(analysis_, timeline, file_);
    const std::string prefix = label.empty() ? "" : label + ", ";
    for (const auto& [id, thread] : timeline.threads())
      track_names[{file_, id}] = fmt::format("{}thread {} ({})", prefix, id, Printable(thread.name()));
    for (const auto& activity : timeline.device().activities()) {
      const TrackId track = {file_, (uint64_t{activity.device()} + 1) << 32 | activity.stream()};
      if (!track_names.contains(track))
        track_names[track] = fmt::format("{}GPU {}, stream {}", prefix, activity.device(), activity.stream());
      Slice slice{
          track, {activity.start_ns(), std::max(activity.start_ns(), activity.end_ns())}, 0, activity.name(), "gpu"};
      if (IsWorthKeeping(slice)) Keep(slice);
    }
  }

  // Puts it on the job's clock too.
  bool IsWorthKeeping(Slice& slice) const {
    if (clock_->is_measured()) slice.time = {(*clock_)(slice.time.start_ns), (*clock_)(slice.time.end_ns)};
    const auto window = std::ranges::upper_bound(windows_, slice.time.start_ns, {}, &Interval::end_ns);
    slice.is_in_window = window != windows_.end() && window->start_ns < slice.time.end_ns;
    return !is_trimmed || slice.importance() > least_kept_;
  }

  void Keep(const Slice& slice) {
    slices.push_back(slice);
    if (slices.size() == 2 * kMostSlices) Trim();
  }

  void Trim() {
    if (slices.size() <= kMostSlices) return;
    std::ranges::nth_element(slices, slices.begin() + kMostSlices, std::greater(), &Slice::importance);
    least_kept_ = slices[kMostSlices].importance();
    slices.resize(kMostSlices);
    is_trimmed = true;
  }

  const Analysis& analysis_;
  const std::vector<Interval> windows_;
  size_t file_ = 0;
  const Timeline* timeline_ = nullptr;
  std::optional<JobClock> clock_;
  PerThread<size_t> depths_;
  std::pair<bool, uint64_t> least_kept_;
};

// Writes each text once, and gives its index.
class TextPool {
 public:
  size_t IndexOf(std::string_view text) {
    const auto [entry, is_new] = index_of_.try_emplace(std::string(text), texts_.size());
    if (is_new) texts_.push_back(&entry->first);
    return entry->second;
  }

  // Each as [shown], or as [shown, whole].
  void Write(const TextLayout& layout, JsonWriter& json) const {
    json.BeginArray();
    for (const std::string* text : texts_) {
      const std::string shown = layout.Shown(*text);
      json.BeginArray().String(shown);
      if (shown != Printable(*text)) json.String(Printable(*text));
      json.EndArray();
    }
    json.EndArray();
  }

 private:
  std::unordered_map<std::string, size_t> index_of_;
  std::vector<const std::string*> texts_;
};

// The plans of the steps that are shown in full come first, and then others while there is room.
std::vector<const TimedPlan*> PlansToDescribe(const Analysis& analysis, const std::vector<Slice>& slices) {
  std::set<const proto::Plan*> in_windows;
  for (const Slice& slice : slices) {
    if (slice.is_in_window) in_windows.insert(slice.planned.plan);
  }
  std::vector<const TimedPlan*> plans;
  plans.reserve(analysis.plans.size());
  for (const TimedPlan& timed : analysis.plans) plans.push_back(&timed);
  // NOLINTNEXTLINE(modernize-use-ranges): Clang 14 cannot compile a subrange.
  std::stable_partition(plans.begin(), plans.end(),
                        [&](const TimedPlan* timed) { return in_windows.contains(timed->plan); });
  size_t kept = 0;
  for (size_t nodes = 0; kept < plans.size() && nodes < kMostDescribedNodes; ++kept)
    nodes += plans[kept]->plan->nodes_size();
  plans.resize(kept);
  return plans;
}

void WritePlan(const TimedPlan& timed, size_t first_id, TextPool& texts, JsonWriter& json) {
  const proto::Plan& plan = *timed.plan;
  json.BeginObject().Key("first").Count(first_id).Key("nodes").BeginArray();
  for (const proto::Plan::Node& node : plan.nodes()) {
    json.BeginArray().Count(texts.IndexOf(SourceOf({&plan, &node})));
    json.Count(texts.IndexOf(ShapesText(plan, node.inputs()) + " -> " + ShapesText(plan, node.outputs()))).EndArray();
  }
  json.EndArray().Key("edges").BeginArray();
  for (const proto::Plan::Edge& edge : plan.edges()) {
    if (edge.kind() != proto::Plan::Edge::REUSE) json.BeginArray().Count(edge.from()).Count(edge.to()).EndArray();
  }
  json.EndArray().Key("critical").BeginArray();
  for (const int node : FindCriticalPath(plan, timed.NodeNs()).nodes) json.Int(node);
  json.EndArray().EndObject();
}

}  // namespace

std::string FileLabel(const Analysis& analysis, const Timeline& timeline, size_t index) {
  if (timeline.recording().rank().count() > 0 && !analysis.job.ranks.empty())
    return fmt::format("rank {}", timeline.recording().rank().index());
  return analysis.files.size() > 1 ? fmt::format("file {}", index + 1) : "";
}

void WriteTimelineData(const Analysis& analysis, std::vector<Interval> windows, const TextLayout& layout,
                       JsonWriter& json) {
  SliceCollector collector(analysis, std::move(windows));
  const std::vector<Slice>& slices = collector.slices;
  TextPool texts;
  json.BeginObject().Key("trimmed").Bool(collector.is_trimmed).Key("plans").BeginArray();
  // The files' own ids of nodes would clash, so the nodes are numbered anew, from 1.
  std::map<const proto::Plan*, size_t> first_ids;
  for (size_t next_id = 1; const TimedPlan* timed : PlansToDescribe(analysis, slices)) {
    WritePlan(*timed, first_ids[timed->plan] = next_id, texts, json);
    next_id += timed->plan->nodes_size();
  }
  json.EndArray().Key("tracks").BeginArray();
  for (auto slice = slices.begin(); slice != slices.end();) {
    const TrackId track = slice->track;
    json.BeginObject().Key("name").String(collector.track_names[track]).Key("slices").BeginArray();
    for (; slice != slices.end() && slice->track == track; ++slice) {
      const auto first_id = first_ids.find(slice->planned.plan);
      json.BeginArray().Count(slice->time.start_ns).Count(slice->time.length_ns()).Count(slice->depth);
      json.Count(texts.IndexOf(slice->name)).Count(texts.IndexOf(slice->kind));
      json.Count(first_id != first_ids.end() ? first_id->second + slice->planned.index : 0).EndArray();
    }
    json.EndArray().EndObject();
  }
  texts.Write(layout, json.EndArray().Key("texts"));
  json.EndObject();
}

}  // namespace scull::core
