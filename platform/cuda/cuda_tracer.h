#pragma once

#include <atomic>
#include <unordered_map>

#include "platform/cuda/cuda_api.h"

namespace scull::core {

// Ties each activity to the launch that caused it, by correlation id and never by order or time.
class CudaTracer final : public profiler::DeviceTracer {
 public:
  CudaTracer(CudaApi& api, Stream stream) : api_(api), stream_(stream) {}

  void Start() override;
  profiler::DeviceActivityBatch Collect() override { return Join(api_.FlushTracing(false), false); }
  profiler::DeviceActivityBatch Stop() override;

  bool running() const { return running_.load(std::memory_order_acquire); }

 private:
  profiler::DeviceActivityBatch Join(TraceRecords records, bool last);

  CudaApi& api_;
  Stream stream_;
  std::atomic<bool> running_ = false;
  std::vector<TraceRecords::Activity> waiting_;
  // Most links are of calls that start no activity, so they are forgotten a generation at a time.
  std::unordered_map<uint32_t, uint32_t> launch_of_;
  std::unordered_map<uint32_t, uint32_t> older_launch_of_;
};

}  // namespace scull::core
