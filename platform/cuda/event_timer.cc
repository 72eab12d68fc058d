#include "platform/cuda/event_timer.h"

#include <utility>

#include "platform/os/clock.h"

namespace scull::core {

EventTimer::EventTimer(CudaApi& api, Stream stream) : api_(api), origin_(Begin(stream)) {
  api_.Synchronize(stream);
  origin_ns_ = static_cast<double>(TicksToNanoseconds(Ticks()));
}

EventTimer::~EventTimer() {
  for (CudaEvent event : all_) api_.DestroyEvent(event);
}

CudaEvent EventTimer::Begin(Stream stream) {
  const std::lock_guard lock(mutex_);
  if (free_.empty()) free_.push_back(all_.emplace_back(api_.CreateEvent(/*is_timed=*/true)));
  CudaEvent event = free_.back();
  free_.pop_back();
  api_.RecordEvent(event, stream);
  return event;
}

void EventTimer::End(CudaEvent start, Stream stream, profiler::DeviceActivity activity) {
  CudaEvent end = Begin(stream);
  activity.device = api_.properties().ordinal;
  const std::lock_guard lock(mutex_);
  pending_.push_back({start, end, std::move(activity)});
}

std::vector<profiler::DeviceActivity> EventTimer::Collect() {
  const std::lock_guard lock(mutex_);
  std::vector<profiler::DeviceActivity> finished;
  for (; !pending_.empty(); pending_.pop_front()) {
    Pending& next = pending_.front();
    const std::optional<double> length_ns = api_.NanosecondsBetween(next.start, next.end);
    if (!length_ns) break;
    origin_ns_ += api_.NanosecondsBetween(origin_, next.start).value_or(0);
    next.activity.start_ns = static_cast<int64_t>(origin_ns_);
    next.activity.end_ns = static_cast<int64_t>(origin_ns_ + *length_ns);
    finished.push_back(std::move(next.activity));
    free_.insert(free_.end(), {std::exchange(origin_, next.start), next.end});
  }
  return finished;
}

}  // namespace scull::core
