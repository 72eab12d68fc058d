// What running threads have for the timeline, besides events. It has a lock of its own, so that a step never waits for
// the disk. While it is closed it keeps only the clock's readings.
#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "platform/profiler/recording.h"
#include "proto/timeline.pb.h"

namespace scull::core::profiler {

class PendingDefinitions {
 public:
  void Open();
  void Close();

  // Returns the id given to its first node.
  uint32_t AddPlan(proto::Plan plan);
  void RetirePlan(uint32_t first_node_id);
  void AddNotice(std::string text);
  void AddClockReading(const ClockReading& reading);

  std::vector<proto::Plan> TakePlans();
  std::vector<uint32_t> TakeRetiredPlans();
  // Adds the new notices, and replaces the readings.
  void Update(proto::Totals& totals, int64_t start_ns);

 private:
  std::mutex mutex_;
  bool is_open_ = false;
  std::vector<proto::Plan> plans_;
  std::vector<uint32_t> retired_plans_;
  uint32_t next_node_id_ = 1;
  std::vector<std::string> notices_;
  size_t notices_taken_ = 0;
  std::vector<ClockReading> clock_;  // The first and the latest.
};

}  // namespace scull::core::profiler
