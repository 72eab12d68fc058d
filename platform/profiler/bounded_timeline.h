// Appends every event to a file until that reaches its limit, and from then on is a ring.
//
// The ring needs the totals of all that came before. Keeping them from the start would slow every recording, and
// making them at the limit would stall this one. So from half the limit on, the file is read back twice as fast as it
// grows.
#pragma once

#include <optional>

#include "platform/profiler/read_back.h"
#include "platform/profiler/ring.h"
#include "platform/profiler/timeline_writer.h"

namespace scull::core::profiler {

class BoundedTimeline final : public TimelineSink {
 public:
  // Throws if the file cannot be made. With an empty `path` it has no name.
  BoundedTimeline(const std::string& path, const proto::Recording& recording, const int64_t& start_ns,
                  uint64_t limit_bytes);

  void AddRecords(const ThreadIdentity& thread, std::span<const Record> records) override;
  void AddAggregate(const ThreadIdentity& thread, std::span<const Aggregate::Row> rows) override;
  void AddPlan(proto::Plan plan) override { Current().AddPlan(std::move(plan)); }
  void AddDeviceActivity(const DeviceActivityBatch& batch) override { Current().AddDeviceActivity(batch); }
  void RetireThread(const ThreadIdentity& thread) override;
  void RetirePlan(uint32_t first_node_id) override;

  void Flush(const proto::Totals& totals) override;
  const std::string& write_error() const override { return writer_ ? writer_->write_error() : ring_.write_error(); }
  OpenFile file() const override { return writer_ ? writer_->file() : ring_.file(); }
  OpenFile Snapshot(const proto::Totals& totals) override { return Current().Snapshot(totals); }

 private:
  TimelineSink& Current() { return writer_ ? static_cast<TimelineSink&>(*writer_) : ring_; }

  const uint64_t limit_bytes_;
  Ring ring_;
  std::optional<TimelineWriter> writer_;  // These two until the limit.
  std::optional<ReadBack> read_back_;
};

}  // namespace scull::core::profiler
