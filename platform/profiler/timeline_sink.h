// Where a recording goes. Used by one thread at a time.
//
// A failed write never throws, since the run being profiled matters more than its profile: write_error() says why.
#pragma once

#include <span>
#include <string>

#include "platform/os/open_file.h"
#include "platform/profiler/device_tracer.h"
#include "platform/profiler/thread_registry.h"
#include "proto/timeline.pb.h"

namespace scull::core::profiler {

class TimelineSink {
 public:
  virtual ~TimelineSink() = default;

  virtual void AddRecords(const ThreadIdentity& thread, std::span<const Record> records) = 0;
  // Events that happened within the thread's open one, after its records so far.
  virtual void AddAggregate(const ThreadIdentity& thread, std::span<const Aggregate::Row> rows) = 0;
  virtual void AddPlan(proto::Plan plan) = 0;
  virtual void AddDeviceActivity(const DeviceActivityBatch& batch) = 0;
  // Nothing that is added later will refer to these.
  virtual void RetireThread(const ThreadIdentity& thread) = 0;
  virtual void RetirePlan(uint32_t first_node_id) = 0;

  // Call after each round of additions. It is the last if `totals` says that the recording has stopped.
  virtual void Flush(const proto::Totals& totals) = 0;
  virtual const std::string& write_error() const = 0;
  // The latest that it has written, if any.
  virtual OpenFile file() const = 0;
  // A file with all that has been flushed. It may go on growing. This one does throw.
  virtual OpenFile Snapshot(const proto::Totals& totals) = 0;
};

}  // namespace scull::core::profiler
