// Turns a timeline's chunks back into events. A report calls this for each of millions, so it looks little up.
#include <algorithm>
#include <array>

#include "platform/profiler/record_reader.h"
#include "platform/profiler/timeline.h"

namespace scull::core::profiler {

class Timeline::Replayer {
 public:
  Replayer(const Timeline& timeline, EventVisitor& visitor) : timeline_(timeline), visitor_(visitor) {}

  // Stops where the definitions did, in case the file is still being written.
  void CatchUp() {
    proto::Events chunk;
    timeline_.ReadChunks(position_, timeline_.end_.chunks, [&](uint32_t kind, const std::string& payload) {
      if (proto::Tally aggregate; kind == proto::CHUNK_TALLY)
        return aggregate.ParseFromString(payload) && ReplayAggregate(aggregate);
      return kind != proto::CHUNK_EVENTS || (chunk.ParseFromString(payload) && ReplayChunk(chunk));
    });
  }

  bool ReplayChunk(const proto::Events& chunk) {
    Thread& thread = threads_[chunk.thread()];
    thread.now_ns = std::max(thread.now_ns, chunk.base_ns());
    return ReadRecords(chunk, [&](const StoredRecord& record) {
      if (__builtin_add_overflow(thread.now_ns, record.elapsed_ns, &thread.now_ns)) return false;
      const bool follows_an_end = std::exchange(thread.has_just_ended, false);
      if (record.tag == kEndTag || record.tag == kEndWithOutcomeTag) {
        if (thread.open.empty()) return false;
        thread.open.back().end_ns = thread.now_ns;
        thread.open.back().outcome = record.id;
        thread.open.back().finished = true;
        thread.has_just_ended = true;
        End(thread);
        return true;
      }
      if (record.tag == kLaunchTag) {
        if (IsKept(InnermostModel(thread))) visitor_.Launch(chunk.thread(), record.id, thread.now_ns);
        return true;
      }
      const Name* name = FindName(record.id);
      if (name == nullptr) return false;
      TimelineEvent& event = Open(thread, chunk.thread(), *name, record.detail);
      event.follows_at_once = follows_an_end && record.elapsed_ns == 0 && event.planned.node != nullptr;
      Begin(event);
      return true;
    });
  }

  bool ReplayAggregate(const proto::Tally& aggregate) {
    // By a row's number, the children still to be visited, last first.
    std::vector<std::vector<int>> children(aggregate.rows_size() + 1);
    for (int number = aggregate.rows_size(); number > 0; --number) {
      const proto::Tally::Row& row = aggregate.rows(number - 1);
      if (row.parent() >= static_cast<uint32_t>(number) || FindName(row.name()) == nullptr) return false;
      if (row.calls() > 0 || !children[number].empty()) children[row.parent()].push_back(number);
    }
    Thread& thread = threads_[aggregate.thread()];
    for (std::vector<int> open = {0}; !open.empty();) {
      if (std::vector<int>& waiting = children[open.back()]; !waiting.empty()) {
        const proto::Tally::Row& row = aggregate.rows(open.emplace_back(waiting.back()) - 1);
        const Name& name = *FindName(row.name());
        waiting.pop_back();
        TimelineEvent& event = Open(thread, aggregate.thread(), name, row.node(), &row);
        event.end_ns = thread.now_ns;
        event.outcome = row.outcome();
        event.finished = true;
        event.follows_at_once = event.planned.plan != nullptr && !event.planned.plan->parallel();
        Begin(event);
        continue;
      }
      if (open.back() > 0) End(thread);
      open.pop_back();
    }
    return true;
  }

  void EndUnfinished() {
    for (auto& [id, thread] : threads_) {
      while (!thread.open.empty()) {
        thread.open.back().end_ns = std::max(thread.now_ns, timeline_.totals_.time_ns());
        End(thread);
      }
    }
  }

 private:
  struct Thread {
    std::vector<TimelineEvent> open;
    uint64_t now_ns = 0;
    size_t steps = 0;
    bool has_just_ended = false;
  };

  static int InnermostModel(const Thread& thread) { return thread.open.empty() ? kNoModel : thread.open.back().model; }

  bool IsKept(int model) const {
    return !timeline_.only_model_ || (model == *timeline_.only_model_ && model != kNoModel);
  }

  // Fills the event in where it will stay. Copying one that has just been written stalls the CPU.
  TimelineEvent& Open(Thread& thread, uint32_t id, const Name& name, uint32_t detail,
                      const proto::Tally::Row* aggregated = nullptr) {
    const int outer_model = InnermostModel(thread);
    TimelineEvent& event = thread.open.emplace_back(blank_);
    event.thread = id;
    event.name = &name.definition;
    event.node = detail;
    event.start_ns = thread.now_ns;
    event.aggregated = aggregated;
    event.name_index = name.index;
    event.model = outer_model;
    if (event.Is(proto::EventName::STEP)) {
      event.model = ModelOfStep(event, thread);
      event.node = 0;
    } else if (event.node != 0) {
      event.planned = FindNode(event.node);
      if (outer_model == kNoModel && event.planned.plan != nullptr)
        event.model = timeline_.ModelOf(*event.planned.plan);
    }
    return event;
  }

  void Begin(const TimelineEvent& event) {
    if (IsKept(event.model)) visitor_.Begin(event);
  }

  void End(Thread& thread) {
    if (IsKept(thread.open.back().model)) visitor_.End(thread.open.back());
    thread.open.pop_back();
  }

  int ModelOfStep(const TimelineEvent& step, Thread& thread) {
    const size_t number = step.aggregated == nullptr ? thread.steps++ : SIZE_MAX;
    if (const Name* name = step.node != 0 ? FindName(step.node) : nullptr) return name->model;
    if (timeline_.models_.size() == 1) return 0;
    const auto found = timeline_.models_of_steps_.find(step.thread);
    return found != timeline_.models_of_steps_.end() && number < found->second.size() ? found->second[number]
                                                                                      : kNoModel;
  }

  const Name* FindName(uint32_t id) {
    const Name*& recent = recent_names_[id % recent_names_.size()];
    if (recent != nullptr && recent->definition.id() == id) return recent;
    const auto found = timeline_.names_.find(id);
    return found != timeline_.names_.end() ? recent = &found->second : nullptr;
  }

  // An op is mostly of the same plan as the last.
  PlannedNode FindNode(uint32_t id) {
    if (const uint32_t index = id - first_node_id_;
        plan_ != nullptr && index < static_cast<uint32_t>(plan_->nodes_size()))
      return {plan_, &plan_->nodes(static_cast<int>(index)), static_cast<int>(index)};
    const PlannedNode found = timeline_.FindNode(id);
    plan_ = found.plan;
    first_node_id_ = id - found.index;
    return found;
  }

  const Timeline& timeline_;
  EventVisitor& visitor_;
  Position position_;
  TimelineEvent blank_;  // GCC clears a new one with an instruction that is far slower than copying this.
  std::map<uint32_t, Thread> threads_;
  std::array<const Name*, 1024> recent_names_{};
  const proto::Plan* plan_ = nullptr;
  uint32_t first_node_id_ = 0;
};

void Timeline::Replay(EventVisitor& visitor) const {
  Replayer replayer(*this, visitor);
  replayer.CatchUp();
  replayer.EndUnfinished();
}

Timeline::Follower::Follower(Timeline& timeline, EventVisitor& visitor)
    : timeline_(timeline), replayer_(std::make_unique<Replayer>(timeline, visitor)) {}

Timeline::Follower::~Follower() = default;

void Timeline::Follower::CatchUp() {
  timeline_.ReadOn();
  replayer_->CatchUp();
}

}  // namespace scull::core::profiler
