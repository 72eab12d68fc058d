#include "platform/cuda/cuda_tracer.h"

#include "platform/error.h"
#include "platform/profiler/event.h"

namespace scull::core {
namespace {

constexpr size_t kMostKept = 1 << 18;
constexpr size_t kMostReplaysKept = 1 << 15;

}  // namespace

void CudaTracer::Start() {
  try {
    const std::lock_guard lock(switch_mutex_);
    api_.StartTracing();
    has_cupti_ = true;
    is_tracing_ = true;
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

void CudaTracer::FollowTheSwitch() {
  if (!has_cupti_.load(std::memory_order_acquire)) return;
  const std::lock_guard lock(switch_mutex_);
  const bool is_wanted = profiler::IsRecording();
  if (!has_cupti_ || is_wanted == is_tracing_) return;
  api_.PauseTracing(!is_wanted);
  is_tracing_ = is_wanted;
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
  const std::lock_guard switching(switch_mutex_);
  is_tracing_ = false;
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

uint32_t CudaTracer::LaunchOf(uint32_t linked, uint64_t graph_node) const {
  const Replay* replay = graph_node != 0 ? replays_.Find(linked) : nullptr;
  if (replay == nullptr) return linked;
  const auto step = replay->steps->find(graph_node);
  return step != replay->steps->end() && step->second < replay->launches.size() ? replay->launches[step->second] : 0;
}

profiler::DeviceActivityBatch CudaTracer::Join(TraceRecords records, bool last) {
  launch_of_.Age(kMostKept);
  for (const TraceRecords::Link& link : records.links) launch_of_.newer[link.correlation] = link.launch;
  const size_t overdue = waiting_.size() > kMostKept ? waiting_.size() : 0;
  std::vector<TraceRecords::Activity> candidates = std::exchange(waiting_, {});
  std::move(records.activities.begin(), records.activities.end(), std::back_inserter(candidates));

  profiler::DeviceActivityBatch batch{.dropped = records.dropped};
  const std::lock_guard lock(mutex_);
  for (size_t index = 0; index < candidates.size(); ++index) {
    TraceRecords::Activity& candidate = candidates[index];
    profiler::DeviceActivity& activity = candidate.activity;
    // CUPTI leaves the times at zero when it is short of device memory, or was flushed too early.
    if (activity.start_ns == 0 || activity.end_ns < activity.start_ns) {
      ++batch.dropped;
      continue;
    }
    // Work that never gets a link is not ours: another library in the process queued it.
    if (const uint32_t* linked = launch_of_.Find(candidate.correlation)) {
      activity.launch = LaunchOf(*linked, candidate.graph_node);
      batch.activities.push_back(std::move(activity));
    } else if (!last && index >= overdue) {
      waiting_.push_back(std::move(candidate));
    }
  }
  replays_.Age(kMostReplaysKept);
  return batch;
}

}  // namespace scull::core
