#include "platform/cuda/cuda_tracer.h"

#include "platform/error.h"

namespace scull::core {
namespace {

constexpr size_t kMostKept = 1 << 18;
constexpr size_t kMostReplaysKept = 1 << 15;

}  // namespace

void CudaTracer::Start() {
  try {
    api_.StartTracing();
    has_cupti_.store(true, std::memory_order_release);
  } catch (const Error& error) {
    api_.MakeCurrent();
    auto timer = std::make_shared<EventTimer>(api_, idle_stream_);
    notice_ =
        fmt::format("GPU times are from CUDA events, which are coarser, and steps were not replayed: {}", error.what());
    const std::lock_guard lock(mutex_);
    timer_ = std::move(timer);
    has_timer_ = true;
  }
}

std::shared_ptr<EventTimer> CudaTracer::timer() const {
  if (!has_timer_.load(std::memory_order_relaxed)) return nullptr;
  const std::lock_guard lock(mutex_);
  return timer_;
}

profiler::DeviceActivityBatch CudaTracer::Collect() {
  if (const auto events = timer()) return {.activities = events->Collect(), .notice = std::exchange(notice_, "")};
  return Join(api_.FlushTracing(false), false);
}

profiler::DeviceActivityBatch CudaTracer::Stop() {
  profiler::DeviceActivityBatch batch = has_cupti_.exchange(false) ? Join(api_.FlushTracing(true), true) : Collect();
  launch_of_ = {};
  const std::lock_guard lock(mutex_);
  replays_ = {};
  has_timer_ = false;
  timer_.reset();
  return batch;
}

void CudaTracer::AddReplay(uint32_t launch, std::shared_ptr<const StepOfNode> steps,
                           std::span<const uint32_t> launches) {
  const std::lock_guard lock(mutex_);
  replays_.newer[launch] = {std::move(steps), {launches.begin(), launches.end()}};
}

uint32_t CudaTracer::LaunchOf(const TraceRecords::Activity& activity) const {
  const uint32_t* launch = launch_of_.Find(activity.correlation);
  if (launch == nullptr) return 0;
  const Replay* replay = activity.graph_node != 0 ? replays_.Find(*launch) : nullptr;
  if (replay == nullptr) return *launch;
  const auto step = replay->steps->find(activity.graph_node);
  return step != replay->steps->end() && step->second < replay->launches.size() ? replay->launches[step->second] : 0;
}

profiler::DeviceActivityBatch CudaTracer::Join(TraceRecords records, bool last) {
  launch_of_.Age(kMostKept);
  for (const TraceRecords::Link& link : records.links) launch_of_.newer[link.correlation] = link.launch;
  const bool stops_waiting = last || waiting_.size() > kMostKept;
  std::vector<TraceRecords::Activity> candidates = std::exchange(waiting_, {});
  std::move(records.activities.begin(), records.activities.end(), std::back_inserter(candidates));

  profiler::DeviceActivityBatch batch{.dropped = records.dropped};
  const std::lock_guard lock(mutex_);
  for (TraceRecords::Activity& candidate : candidates) {
    profiler::DeviceActivity& activity = candidate.activity;
    // CUPTI leaves the times at zero when it is short of device memory, or was flushed too early.
    if (activity.start_ns == 0 || activity.end_ns < activity.start_ns) {
      ++batch.dropped;
      continue;
    }
    activity.launch = LaunchOf(candidate);
    if (activity.launch != 0 || stops_waiting) {
      batch.activities.push_back(std::move(activity));
    } else {
      waiting_.push_back(std::move(candidate));
    }
  }
  replays_.Age(kMostReplaysKept);
  return batch;
}

}  // namespace scull::core
