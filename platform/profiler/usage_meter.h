// What the process has used, and how much a CPU quota has held it up, since the meter was made.
#pragma once

#include "platform/os/control_group.h"
#include "platform/os/usage.h"
#include "proto/timeline.pb.h"

namespace scull::core::profiler {

class UsageMeter {
 public:
  // The control groups' files are read at most twice a second, unless `is_last`.
  void Update(bool is_last, proto::Totals::Usage& usage);

 private:
  const ControlGroups groups_{"cpu"};
  const ControlGroups::Throttling throttling_at_start_ = groups_.CpuThrottling();
  const Usage at_start_ = ProcessUsage();
  int64_t groups_read_ns_ = 0;
};

}  // namespace scull::core::profiler
