#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "platform/file.h"
#include "platform/profiler/device_tracer.h"
#include "platform/profiler/options.h"
#include "platform/profiler/thread_registry.h"
#include "proto/timeline.pb.h"

namespace scull::core::profiler {

// Turns records into chunks and appends them to a file. Used by one thread at a time.
//
// A failed write never throws, since the run being profiled matters more than its profile: it ends the writing, and
// write_error() says why.
class TimelineWriter {
 public:
  // Replaces the file at `path`, and starts the recording's clock.
  TimelineWriter(const std::string& path, const proto::Recording& recording);

  // Moves the thread's new records into memory of ours.
  void TakeRecords(RecordedThread& thread);
  void AddPlan(proto::Plan plan);
  void AddDeviceActivity(const DeviceActivityBatch& batch);
  void AddNotice(const std::string& notice) { totals_.add_notices(notice); }

  // Writes all that was taken or added. Definitions go before the events that use them.
  void Flush();
  void Finish(SortKey sorted_key, uint64_t stop_ticks);

  uint64_t recorded() const { return totals_.recorded(); }
  const std::string& write_error() const { return write_error_; }

 private:
  struct ThreadState {
    uint32_t id = 0;
    uint64_t last_ns = 0;
    int64_t depth = 0;
  };

  uint64_t SinceStart(int64_t nanoseconds) const;
  ThreadState& StateOf(const RecordedThread& thread);
  void Encode(ThreadState& state, std::span<const Record> records);
  void DefineName(NameId name);
  void WriteChunk(proto::ChunkKind kind, const google::protobuf::MessageLite& message);
  void Write(std::string_view bytes);

  FileHandle file_;
  std::string write_error_;
  int64_t start_ns_ = 0;
  std::unordered_map<uint64_t, ThreadState> threads_;  // By serial.
  uint32_t thread_count_ = 0;
  std::vector<bool> name_is_defined_;
  std::vector<uint8_t> encoded_;
  proto::Definitions definitions_;
  std::vector<proto::Events> events_;
  proto::DeviceActivities activities_;
  proto::Totals totals_;
};

}  // namespace scull::core::profiler
