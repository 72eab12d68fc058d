// A timeline file. Its definitions are held in memory, and its events are read from the file when asked for.
// A file that was cut short or damaged gives the whole chunks before that place, and is not complete().
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "platform/function_ref.h"
#include "platform/os/file.h"
#include "platform/profiler/model.h"
#include "platform/profiler/options.h"
#include "proto/timeline.pb.h"

namespace scull::core::profiler {

struct PlannedNode {
  const proto::Plan* plan = nullptr;
  const proto::Plan::Node* node = nullptr;
  int index = 0;
};

struct TimelineEvent {
  uint32_t thread = 0;
  const proto::EventName* name = nullptr;
  uint32_t node = 0;  // For Timeline::FindNode, or 0.
  uint64_t start_ns = 0;
  // These are set at its end. An event that was still open when the timeline ended is cut off there, unfinished.
  uint64_t end_ns = 0;
  uint32_t outcome = 0;
  bool finished = false;
  bool follows_at_once = false;  // It shares a reading of the clock with the op before it, and so cost half.

  // A row of an aggregate stands for any number of calls, at no time in particular. Its length is their sum.
  const proto::Tally::Row* aggregated = nullptr;

  PlannedNode planned;      // What FindNode gives for `node`.
  int model = kNoModel;     // In Timeline::models: that of its step, or of its plan if it is on another thread.
  uint32_t name_index = 0;  // Counts the timeline's names from 0, for a visitor's tables.

  uint64_t calls() const { return aggregated != nullptr ? aggregated->calls() : 1; }
  uint64_t length_ns() const { return aggregated != nullptr ? aggregated->total_ns() : end_ns - start_ns; }
  bool Is(proto::EventName::Kind kind) const { return name->kind() == kind; }
};

// Receives each thread's events in order, properly nested. Calls for different threads interleave.
class EventVisitor {
 public:
  virtual ~EventVisitor() = default;
  virtual void Begin(const TimelineEvent& event) = 0;
  virtual void End(const TimelineEvent& event) = 0;
  virtual void Launch(uint32_t /*thread*/, uint32_t /*launch*/, uint64_t /*time_ns*/) {}
};

class Timeline {
  class Replayer;

 public:
  explicit Timeline(std::string path);

  void Replay(EventVisitor& visitor) const;

  // Replays a file that is still growing, each event once. Those that are open stay open.
  class Follower {
   public:
    Follower(Timeline& timeline, EventVisitor& visitor);
    ~Follower();
    void CatchUp();

   private:
    Timeline& timeline_;
    const std::unique_ptr<Replayer> replayer_;
  };
  // Whether its path now leads to another file, as a ring's does every second.
  bool WasReplaced() const;

  // From now on it holds only that model's plans, steps and GPU work, and none of the events around them.
  void KeepOnly(int model);
  bool is_of_one_model() const { return only_model_.has_value(); }

  const std::vector<Model>& models() const { return models_; }
  int ModelOf(const proto::Plan& plan) const;

  bool complete() const { return totals_.stopped(); }
  State state() const { return state_; }
  TracerOption tracer_option() const { return tracer_option_; }
  const proto::Recording& recording() const { return recording_; }
  const proto::Totals& totals() const { return totals_; }
  const std::map<uint32_t, proto::Definitions::Thread>& threads() const { return threads_; }
  const std::map<uint32_t, proto::Plan>& plans() const { return plans_; }
  const proto::DeviceActivities& device() const { return device_; }

  // How many plans were too many to keep the sizes of. Their nodes are those of a stand-in.
  size_t unsized_plans() const { return unsized_.size(); }

  // Null members if the timeline does not describe that node.
  PlannedNode FindNode(uint32_t id) const;

 private:
  struct Name {
    proto::EventName definition;
    uint32_t index = 0;
    int model = kNoModel;  // If it is a model's name.
  };
  // A place in the file, between chunks.
  struct Position {
    uint64_t bytes = 0;
    size_t chunks = 0;
  };

  // Moves `position` on, to the end of the whole chunks or until `limit` chunks are behind it.
  void ReadChunks(Position& position, size_t limit,
                  FunctionRef<bool(uint32_t kind, const std::string& payload)> parse) const;
  // Takes in the definitions and totals that follow those that it has.
  void ReadOn();
  bool ParseDefinitions(const std::string& payload);
  bool AddPlan(proto::Plan plan);
  void FindModels();

  std::string path_;
  FileHandle file_;  // Kept open, since a ring renames new files over the path.
  Position end_;     // Of what has been read. Those chunks have passed their checksums.
  State state_ = State::kCpu;
  TracerOption tracer_option_ = TracerOption::kDefault;
  proto::Recording recording_;
  proto::Totals totals_;
  std::unordered_map<uint32_t, Name> names_;
  std::vector<Model> models_;
  std::map<std::string, int> models_by_program_;  // For plans that do not say.
  // The first release's steps do not say either. If it ran several models, these are those of each thread's steps.
  std::map<uint32_t, std::vector<int>> models_of_steps_;
  std::optional<int> only_model_;
  std::map<uint32_t, proto::Definitions::Thread> threads_;
  std::map<uint32_t, proto::Plan> plans_;  // These three by first node id.
  std::map<uint32_t, proto::Plan> stand_ins_;
  std::map<uint32_t, const proto::Plan*> unsized_;
  int64_t completed_values_ = 0;
  proto::DeviceActivities device_;
};

}  // namespace scull::core::profiler
