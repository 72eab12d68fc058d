#include "platform/threads/thread_tuner.h"

#include <algorithm>

namespace scull::core {

void ThreadTuner::Record(int64_t step_ns) {
  const auto ns = static_cast<double>(std::max<int64_t>(step_ns, 1));
  if (steps_left_ >= 0) {
    // A step that was interrupted says little, so the average rises slowly.
    recent_ns_ = recent_ns_ == 0 || ns < recent_ns_ ? ns : std::min(ns, 1.05 * recent_ns_);
    --steps_left_;
    return;
  }
  if (--steps_left_ == -2) return;  // A trial's first step wakes threads and refills caches.
  const double loss = ns / recent_ns_ - 1;
  const bool wins = loss < (prefers_alone_ ? 0 : -0.03);
  if (wins) {
    prefers_alone_ = !prefers_alone_;
    recent_ns_ = ns;
  }
  // The worse a trial went, the longer until the next: together they cost about half a percent.
  steps_left_ = static_cast<int>(std::clamp<double>(400 * loss, kShortestStay, 2000));
}

}  // namespace scull::core
