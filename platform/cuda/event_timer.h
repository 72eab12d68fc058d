// Times work between two CUDA events, for when CUPTI cannot be had. The times include the gaps around each kernel.
// One thread may collect while another queues.
#pragma once

#include <deque>
#include <mutex>

#include "platform/cuda/cuda_api.h"

namespace scull::core {

class EventTimer {
 public:
  // Waits for `stream`, to tie the GPU's clock to ours.
  EventTimer(CudaApi& api, Stream stream);
  ~EventTimer();

  CudaEvent Begin(Stream stream);
  // `activity` lacks only its times.
  void End(CudaEvent start, Stream stream, profiler::DeviceActivity activity);
  // What has finished, up to the first that has not.
  std::vector<profiler::DeviceActivity> Collect();

 private:
  struct Pending {
    CudaEvent start;
    CudaEvent end;
    profiler::DeviceActivity activity;
  };

  CudaApi& api_;
  std::mutex mutex_;
  std::vector<CudaEvent> all_;
  std::vector<CudaEvent> free_;
  std::deque<Pending> pending_;
  CudaEvent origin_;  // It moves on, since CUDA gives the time between two events as a float.
  double origin_ns_ = 0;
};

}  // namespace scull::core
