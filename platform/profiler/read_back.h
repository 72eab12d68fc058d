// Follows a writer through its file, and gives another sink all that the writer was given.
#pragma once

#include <deque>
#include <unordered_map>

#include "platform/function_ref.h"
#include "platform/profiler/timeline_writer.h"

namespace scull::core::profiler {

class ReadBack {
 public:
  ReadBack(const TimelineWriter& writer, const int64_t& start_ns, TimelineSink& sink);

  // The file does not say when a thread or a plan ends, so call these whenever the writer is told.
  void NoteRetiredThread(uint64_t serial) { retirements_.push_back({writer_.bytes_written(), serial, true}); }
  void NoteRetiredPlan(uint32_t id) { retirements_.push_back({writer_.bytes_written(), id, false}); }

  // Reads on to the end of the chunk that reaches `position`, just after the writer's Flush. `between_rounds` is called
  // where a Flush of the sink would have been. Returns false if the file is not what the writer wrote.
  bool Advance(uint64_t position, FunctionRef<void()> between_rounds);

 private:
  struct Retirement {
    uint64_t round_start;  // It holds once the round that begins there in the file has been read.
    uint64_t id;
    bool is_thread;
  };

  bool ReadChunk(FunctionRef<void()> between_rounds);
  bool TakeDefinitions();
  bool TakeEvents();
  bool TakeAggregate();
  bool TakeDeviceActivities();
  void Retire(uint64_t before);
  const ThreadIdentity* FindThread(uint32_t id) const;

  const TimelineWriter& writer_;
  const int64_t& start_ns_;
  TimelineSink& sink_;
  uint64_t position_;
  std::string payload_;
  std::unordered_map<uint64_t, ThreadIdentity> threads_;  // By serial.
  std::deque<Retirement> retirements_;
};

}  // namespace scull::core::profiler
