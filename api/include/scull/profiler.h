// The profiler. Every function here is safe from any thread, also while others run models and record events.
// Errors are thrown as std::runtime_error. Under mpirun or srun each path gets ".rank0", ".rank1" and so on, and rank 0
// prints.
//
//   scull::StartProfiler("All", "OpDetail");
//   {
//     scull::RecordEvent event("request");
//     model.Run(feeds);
//   }
//   scull::StopProfiler("total", "profile/run.timeline");
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace scull {

namespace core::profiler {  // Not for users: what RecordEvent needs in order to cost next to nothing when off.
extern std::atomic<bool> recording;
bool BeginEvent(uint32_t name, uint32_t detail) noexcept;
bool BeginRange(std::string_view name);
void EndEvent(uint32_t outcome) noexcept;
}  // namespace core::profiler

// `state` says whose time the report's Total counts: "CPU", "GPU" or "All".
// `tracer_option` is "Default" (a row for each op type), "OpDetail" (and its phases) or "AllOpDetail" (and each op).
// With a `path`, the timeline is written there as it grows, and so survives a crash. Past 1 GiB it keeps the newest
// events, and the totals of all. A path that holds a model's file, or that another process is recording to, throws.
// Does nothing if the profiler is running.
void StartProfiler(std::string_view state, std::string_view tracer_option = "Default", const std::string& path = "");

// For a profiler that stays on. The first three are StartProfiler's arguments.
struct ProfilerOptions {
  std::string state = "All";
  std::string tracer_option = "Default";
  std::string path;

  // After `skip_steps` runs of any model, records `record_steps` (0 for all) in every `period_steps` (0 for just once).
  int64_t skip_steps = 0;
  int64_t record_steps = 0;
  int64_t period_steps = 0;

  // If set, so many bytes of the newest events stay in memory, with exact totals of all the older ones. 0 keeps totals
  // alone. Until the stop, `path` has the totals as of under a second ago.
  std::optional<size_t> ring_bytes;
  // A longer step, unless it is a cold one, has the ring written to `path`.slow1, .slow2 and so on. Without
  // `ring_bytes`, the ring has 16 MiB.
  std::chrono::nanoseconds slow_step{0};
};
void StartProfiler(const ProfilerOptions& options);

// Between these two, events cost what they do when the profiler is off. Both do nothing if it is not running.
void PauseProfiler();
void ResumeProfiler();

// Prints the report to standard output, and leaves the timeline at `path`, creating its folder. With no `path` it
// stays where StartProfiler put it, or is discarded if that had none either.
// `sorted_key` is "default" (by first end), "calls", "total", "max", "min", "ave", "cpu" or "gpu".
// Does nothing if the profiler is not running. A bad key or path throws, and leaves it running.
void StopProfiler(std::string_view sorted_key = "default", const std::string& path = "");

// Forgets what has been recorded so far.
void ResetProfiler();

// A name looked up once, for events on a hot path. It is kept for good, so give RecordEvent those that vary as text.
class EventName {
 public:
  explicit EventName(std::string_view name);

 private:
  friend class RecordEvent;
  uint32_t id_;
};

// Times its own scope, on the thread that made it. Events nest as their scopes do. An empty name records nothing.
class RecordEvent {
 public:
  explicit RecordEvent(const EventName& name) : begun_(IsRecording() && Begin(name)) {}
  explicit RecordEvent(std::string_view name) : begun_(IsRecording() && core::profiler::BeginRange(name)) {}
  ~RecordEvent() {
    if (begun_) core::profiler::EndEvent(0);
  }
  RecordEvent(const RecordEvent&) = delete;
  RecordEvent& operator=(const RecordEvent&) = delete;

 private:
  static bool IsRecording() { return core::profiler::recording.load(std::memory_order_relaxed); }
  static bool Begin(const EventName& name) { return name.id_ != 0 && core::profiler::BeginEvent(name.id_, 0); }

  const bool begun_;
};

}  // namespace scull
