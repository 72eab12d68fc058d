// The recording side of the profiler. An event appends two records to its own thread's log: no lock and no string.
#pragma once

#include <atomic>
#include <cstdint>

#include "platform/profiler/names.h"

namespace scull::core::profiler {

// The public RecordEvent inlines uses of these three, so their names and types are part of the library's ABI.
extern std::atomic<bool> recording;
bool BeginEvent(uint32_t name, uint32_t detail) noexcept;
void EndEvent(uint32_t outcome) noexcept;

// Begins it when the thread's last event ended. Reading the clock is most of what an event costs, and this spares one
// of the two readings.
bool BeginEventAtOnce(uint32_t name, uint32_t detail) noexcept;

inline bool IsRecording() { return recording.load(std::memory_order_relaxed); }

// Notes that the innermost open event is handing work to a device. Returns the id to tag that work with, or 0.
uint32_t MarkLaunch() noexcept;

// Times its own scope. Events nest as their scopes do, and may outlive the recording in which they began.
class Event {
 public:
  explicit Event(NameId name, uint32_t detail = 0) : begun_(IsRecording() && BeginEvent(name, detail)) {}
  Event(NameId name, uint32_t detail, bool follows_at_once)
      : begun_(IsRecording() && (follows_at_once ? BeginEventAtOnce(name, detail) : BeginEvent(name, detail))) {}
  ~Event() {
    if (begun_) EndEvent(outcome_);
  }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

  bool begun() const { return begun_; }
  // For what is known only at the end.
  void set_outcome(uint32_t outcome) { outcome_ = outcome; }

 private:
  const bool begun_;
  uint32_t outcome_ = 0;
};

}  // namespace scull::core::profiler
