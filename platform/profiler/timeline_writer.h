// Turns records into chunks and appends them to a file. The first failed write ends the writing.
#pragma once

#include <unordered_map>
#include <vector>

#include "platform/function_ref.h"
#include "platform/os/file.h"
#include "platform/profiler/timeline_sink.h"

namespace scull::core::profiler {

// Puts a new file at `path` once `write` has begun it, and leaves the old one to its readers. With an empty `path`, the
// file has no name.
void ReplaceTimeline(const std::string& path, FunctionRef<void(const std::string& staging_path)> write);

class TimelineWriter final : public TimelineSink {
 public:
  // Replaces the file at `path`, and throws if it cannot. `start_ns` is read from the first addition on.
  TimelineWriter(const std::string& path, const proto::Recording& recording, const int64_t& start_ns);

  void AddRecords(const ThreadIdentity& identity, std::span<const Record> records) override;
  void AddAggregate(const ThreadIdentity& thread, std::span<const Aggregate::Row> rows) override;
  void AddPlan(proto::Plan plan) override;
  void AddDeviceActivity(const DeviceActivityBatch& batch) override;
  void RetireThread(const ThreadIdentity& thread) override { threads_.erase(thread.serial); }
  void RetirePlan(uint32_t /*first_node_id*/) override {}

  // Definitions go before the events that use them.
  void Flush(const proto::Totals& totals) override;
  const std::string& write_error() const override { return write_error_; }
  OpenFile file() const override { return readable_; }
  OpenFile Snapshot(const proto::Totals& totals) override;

  // Ends the writing, as a failed write does.
  void GiveUp(std::string why) { write_error_ = std::move(why); }
  uint64_t bytes_written() const { return bytes_written_; }
  // Of the threads, by their ids in the file.
  const std::vector<uint64_t>& serials() const { return serials_; }

 private:
  struct ThreadState {
    uint32_t id = 0;
    uint64_t last_ns = 0;
    int64_t depth = 0;
  };

  uint64_t SinceStart(int64_t nanoseconds) const;
  ThreadState& StateOf(const ThreadIdentity& thread);
  bool IsDefined(NameId name) const { return name < name_is_defined_.size() && name_is_defined_[name]; }
  void DefineName(NameId name);
  void HoldTotals(proto::Totals totals);
  void Hold(proto::ChunkKind kind, const google::protobuf::MessageLite& message);
  void Write(std::string_view bytes);

  FileHandle file_;
  OpenFile readable_;
  uint64_t bytes_written_ = 0;
  std::string write_error_;
  const int64_t& start_ns_;
  std::unordered_map<uint64_t, ThreadState> threads_;  // By serial.
  std::vector<uint64_t> serials_;
  uint64_t recorded_ = 0;
  std::vector<bool> name_is_defined_;
  std::vector<uint8_t> encoded_;
  proto::Definitions definitions_;
  std::string held_chunks_;
};

}  // namespace scull::core::profiler
