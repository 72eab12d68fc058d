// Puts a rank's times on rank 0's clock. Those of any other timeline stay as they are.
#pragma once

#include "platform/profiler/timeline.h"

namespace scull::core {

class JobClock {
 public:
  explicit JobClock(const profiler::Timeline& timeline);

  bool is_measured() const { return is_measured_; }
  double error_ns() const { return error_ns_; }
  uint64_t operator()(uint64_t timeline_ns) const;

 private:
  bool is_measured_ = false;
  double offset_ns_ = 0;
  double rate_ = 1;
  double error_ns_ = 0;
};

}  // namespace scull::core
