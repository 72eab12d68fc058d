#include "platform/cuda/cuda_tracer.h"

#include <utility>

#include "platform/error.h"

namespace scull::core {
namespace {

constexpr size_t kMostKept = 1 << 18;

}  // namespace

void CudaTracer::Start() {
  api_.StartTracing();
  running_.store(true, std::memory_order_release);
}

profiler::DeviceActivityBatch CudaTracer::Stop() {
  running_.store(false);
  try {
    api_.Synchronize(stream_);  // A flush does not wait for the GPU.
  } catch (const Error&) {
    // The run has reported that failure, and what was traced before it is still worth having.
  }
  profiler::DeviceActivityBatch batch = Join(api_.FlushTracing(true), true);
  launch_of_.clear();
  older_launch_of_.clear();
  return batch;
}

profiler::DeviceActivityBatch CudaTracer::Join(TraceRecords records, bool last) {
  if (launch_of_.size() > kMostKept) older_launch_of_ = std::exchange(launch_of_, {});
  for (const TraceRecords::Link& link : records.links) launch_of_[link.correlation] = link.launch;
  const bool stops_waiting = last || waiting_.size() > kMostKept;
  std::vector<TraceRecords::Activity> candidates = std::exchange(waiting_, {});
  std::move(records.activities.begin(), records.activities.end(), std::back_inserter(candidates));

  profiler::DeviceActivityBatch batch{.dropped = records.dropped};
  for (TraceRecords::Activity& candidate : candidates) {
    profiler::DeviceActivity& activity = candidate.activity;
    // CUPTI leaves the times at zero when it is short of device memory, or was flushed too early.
    if (activity.start_ns == 0 || activity.end_ns < activity.start_ns) {
      ++batch.dropped;
      continue;
    }
    for (const auto* links : {&older_launch_of_, &launch_of_}) {
      if (const auto link = links->find(candidate.correlation); link != links->end()) activity.launch = link->second;
    }
    if (activity.launch != 0 || stops_waiting) {
      batch.activities.push_back(std::move(activity));
    } else {
      waiting_.push_back(std::move(candidate));
    }
  }
  return batch;
}

}  // namespace scull::core
