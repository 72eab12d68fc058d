// Called by one thread at a time. Any method may throw an Error, which becomes a notice in the report.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace scull::core::profiler {

// One stretch of work on a device.
struct DeviceActivity {
  enum class Kind { kKernel = 0, kCopy = 1, kFill = 2 };  // Numbered as in timeline.proto.

  Kind kind = Kind::kKernel;
  std::string name;
  uint32_t launch = 0;  // From MarkLaunch, or 0.
  uint32_t device = 0;
  uint32_t stream = 0;
  int64_t start_ns = 0;  // On the scale of TicksToNanoseconds.
  int64_t end_ns = 0;
  uint64_t bytes = 0;
};

struct DeviceActivityBatch {
  std::vector<DeviceActivity> activities;
  uint64_t dropped = 0;
  std::string notice;  // For the report, once.
};

class DeviceTracer {
 public:
  virtual ~DeviceTracer() = default;
  virtual void Start() = 0;
  // What has finished so far.
  virtual DeviceActivityBatch Collect() = 0;
  // Returns the rest. A step waits for its device, so only steps that are still going on lose anything.
  virtual DeviceActivityBatch Stop() = 0;
};

}  // namespace scull::core::profiler
