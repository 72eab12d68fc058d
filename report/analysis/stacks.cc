#include "report/analysis/stacks.h"

#include <algorithm>
#include <unordered_map>

#include "platform/profiler/well_known.h"
#include "report/analysis/layer_path.h"
#include "report/import/foreign.h"

namespace scull::core {
namespace {

constexpr int kRootFrame = 0;
// Holds the ops that other threads took from a step. Those threads do not know which range the step was in.
constexpr int kHelpersFrame = 1;

}  // namespace

class StackCollector::Visitor final : public profiler::EventVisitor {
 public:
  Visitor(StackCollector& stacks, const profiler::Timeline& timeline) : stacks_(stacks), timeline_(timeline) {
    if (timeline.state() == profiler::State::kCpu) return;
    for (const auto& activity : timeline.device().activities()) launched_.emplace(activity.launch(), &activity);
  }

  void Begin(const profiler::TimelineEvent& event) override {
    std::vector<OpenFrame>& open = threads_[event.thread].open;
    const OpenFrame outer = open.back();
    OpenFrame opened{outer.frame, outer.frame, event.model, outer.op};
    // Another profiler's Python calls have a track of their own, which covers the same time again.
    if (open.size() <= kDeepestRow && !(is_foreign_ && HoldsPythonCalls(timeline_, event.thread))) {
      if (event.model != outer.model && event.model != profiler::kNoModel) {
        const bool is_helping = !event.Is(proto::EventName::STEP) && outer.frame == kRootFrame;
        opened.frame = ModelFrame(is_helping ? kHelpersFrame : outer.frame, event.model);
      }
      opened.frame = FrameOf(event, opened);
    }
    if (event.planned.node != nullptr) opened.op = event.planned;
    open.push_back(opened);
  }

  void End(const profiler::TimelineEvent& event) override {
    std::vector<OpenFrame>& open = threads_[event.thread].open;
    const OpenFrame closed = open.back();
    open.pop_back();
    if (closed.frame == closed.outer_frame) return;
    stacks_.frames_[closed.frame].calls += event.calls();
    if (timeline_.state() == profiler::State::kGpu) return;
    Charge(closed.frame, static_cast<double>(event.length_ns()));
    if (closed.outer_frame != kRootFrame) Charge(closed.outer_frame, -static_cast<double>(event.length_ns()));
  }

  void Launch(uint32_t thread, uint32_t launch, uint64_t /*time_ns*/) override {
    if (launch == 0) return;
    const auto [first, last] = launched_.equal_range(launch);
    for (auto entry = first; entry != last; ++entry) {
      const auto& activity = *entry->second;
      const auto [known, is_new] = kernel_names_.try_emplace(activity.name());
      if (is_new) known->second = ReadableKernelName(activity.name()) + " on the GPU";
      const int frame = stacks_.Child(threads_[thread].open.back().frame, FrameKind::kGpu, known->second);
      ++stacks_.frames_[frame].calls;
      Charge(frame, static_cast<double>(activity.end_ns() - std::min(activity.start_ns(), activity.end_ns())));
    }
    launched_.erase(first, last);
  }

 private:
  struct OpenFrame {
    int frame = kRootFrame;
    int outer_frame = kRootFrame;  // The same, if the event has no frame of its own.
    int model = profiler::kNoModel;
    profiler::PlannedNode op;  // The innermost.
  };
  struct Thread {
    std::vector<OpenFrame> open = {OpenFrame()};
  };
  // Recent frames by their parent and their node or name, which spares all work on texts.
  struct Recent {
    int parent = -1;
    const void* what = nullptr;
    int frame = 0;
  };

  // Only a damaged file has times that come near the limit.
  void Charge(int frame, double ns) {
    int64_t& self_ns = stacks_.frames_[frame].self_ns;
    self_ns = static_cast<int64_t>(std::clamp(static_cast<double>(self_ns) + ns, -0x1p60, 0x1p60));
  }

  int ModelFrame(int parent, int model) {
    return Remembered(parent, &timeline_.models()[model], [&] {
      const ModelTimes* times = stacks_.analysis_.ModelAt(timeline_, model);
      return stacks_.Child(parent, FrameKind::kModel, times != nullptr ? times->name : timeline_.models()[model].name);
    });
  }

  int FrameOf(const profiler::TimelineEvent& event, const OpenFrame& within) {
    const bool is_step = event.Is(proto::EventName::STEP);
    if (is_step && event.model != profiler::kNoModel) return within.frame;
    const void* what = event.planned.node != nullptr ? static_cast<const void*>(event.planned.node) : event.name;
    return Remembered(within.frame, what, [&] {
      const std::string& name = event.name->text();
      if (event.Is(proto::EventName::OP)) return OpFrame(event, within);
      if (is_step) return stacks_.Child(within.frame, FrameKind::kRange, profiler::kStepName);
      // A loop is how an op does its work, and not another piece of work.
      if (event.Is(proto::EventName::DETAIL) && name == profiler::kLoopName) return within.frame;
      const bool is_callers = event.Is(proto::EventName::RANGE) && event.model == profiler::kNoModel;
      return stacks_.Child(within.frame, is_callers ? FrameKind::kRange : FrameKind::kRuntime, RowName(*event.name));
    });
  }

  int OpFrame(const profiler::TimelineEvent& event, const OpenFrame& within) {
    const std::vector<std::string> levels = LayerOf(event.planned).levels;
    // An op in a loop's block is already under the layers of the loop.
    const std::vector<std::string> outer = LayerOf(within.op).levels;
    int frame = within.frame;
    for (auto level = std::ranges::mismatch(levels, outer).in1; level != levels.end(); ++level) {
      if (!IsRangeAround(within.frame, *level)) frame = stacks_.Child(frame, FrameKind::kLayer, *level);
    }
    const std::string main_op = event.planned.node != nullptr ? event.planned.node->type() : "";
    return stacks_.Child(frame, FrameKind::kOp, stacks_.fused_.Shorten(event.name->text(), main_op));
  }

  // Another profiler's layers may be ranges too, such as "nn.Module: Conv2d_0".
  bool IsRangeAround(int frame, const std::string& layer) const {
    for (; frame > kHelpersFrame && !stacks_.analysis_.is_native(); frame = stacks_.frames_[frame].parent) {
      const Frame& outer = stacks_.frames_[frame];
      if (outer.kind == FrameKind::kRange && (outer.name == layer || outer.name.ends_with(": " + layer))) return true;
    }
    return false;
  }

  template <typename Make>
  int Remembered(int parent, const void* what, Make make) {
    const uint64_t hash = (reinterpret_cast<uintptr_t>(what) + static_cast<uint64_t>(parent)) * 0x9e3779b97f4a7c15;
    Recent& known = recent_[hash >> (64 - kRecentBits)];
    if (known.parent != parent || known.what != what) [[unlikely]] {
      const auto [entry, is_new] = known_.try_emplace({parent, what});
      if (is_new) entry->second = make();
      known = {parent, what, entry->second};
    }
    return known.frame;
  }

  static constexpr int kRecentBits = 13;

  StackCollector& stacks_;
  const profiler::Timeline& timeline_;
  const bool is_foreign_ = IsForeign(timeline_);
  PerThread<Thread> threads_;
  std::vector<Recent> recent_ = std::vector<Recent>(size_t{1} << kRecentBits);
  std::map<std::pair<int, const void*>, int> known_;
  std::unordered_multimap<uint32_t, const proto::DeviceActivities::Activity*> launched_;
  std::unordered_map<std::string_view, std::string> kernel_names_;
};

StackCollector::StackCollector(const Analysis& analysis, FusedNames fused)
    : analysis_(analysis), fused_(std::move(fused)), frames_(kHelpersFrame + 1) {}

std::unique_ptr<profiler::EventVisitor> StackCollector::Add(const profiler::Timeline& timeline) {
  return std::make_unique<Visitor>(*this, timeline);
}

int StackCollector::Child(int parent, FrameKind kind, const std::string& name) {
  const auto [entry, is_new] = children_.try_emplace({parent, kind, name}, frames_.size());
  if (is_new) frames_.push_back({parent, kind, name});
  return entry->second;
}

std::vector<Frame> StackCollector::Finish() {
  const std::vector<Frame> collected = std::exchange(frames_, {Frame()});
  children_.clear();
  std::vector<int> moved_to(collected.size(), -1);
  moved_to[kRootFrame] = kRootFrame;
  const auto move_to = [&](size_t index, int frame) {
    moved_to[index] = frame;
    frames_[frame].calls += collected[index].calls;
    // An aggregate that was cut off within an event has its children's time but not its own.
    frames_[frame].self_ns += std::max<int64_t>(collected[index].self_ns, 0);
  };
  std::multimap<std::string, int> callers;
  for (size_t index = kHelpersFrame + 1; index < collected.size(); ++index) {
    const Frame& frame = collected[index];
    if (moved_to[frame.parent] < 0) continue;
    move_to(index, Child(moved_to[frame.parent], frame.kind, frame.name));
    if (frame.kind == FrameKind::kModel) callers.emplace(frame.name, moved_to[index]);
  }
  // What other threads did for a model joins its steps, if those were all called from one place.
  for (size_t index = kHelpersFrame + 1; index < collected.size(); ++index) {
    const Frame& frame = collected[index];
    if (moved_to[index] >= 0) continue;
    const bool is_top = frame.parent == kHelpersFrame;
    move_to(index, is_top && callers.count(frame.name) == 1
                       ? callers.find(frame.name)->second
                       : Child(is_top ? kRootFrame : moved_to[frame.parent], frame.kind, frame.name));
  }
  for (auto frame = frames_.rbegin(); frame != frames_.rend(); ++frame) {
    frame->total_ns = std::min(frame->total_ns + frame->self_ns, int64_t{1} << 61);
    if (frame->parent >= 0)
      frames_[frame->parent].total_ns = std::min(frames_[frame->parent].total_ns + frame->total_ns, int64_t{1} << 61);
  }
  return std::move(frames_);
}

}  // namespace scull::core
