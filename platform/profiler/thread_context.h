// What the recorder knows of the calling thread beyond its events: whose turn it is, and when it had no CPU.
#pragma once

#include <cstdint>

namespace scull::core::profiler {

// Tasks take turns on one thread, so their ranges overlap without nesting. Each therefore records into a *lane*, a log
// that the timeline shows as a thread. Lane 0 is the thread's own. Returns the lane that was in use.
int SwitchLane(int lane) noexcept;

// For a thread that has helped with a loop, and has no event to notice this by: the ticks for which it has lately
// waited for a CPU.
uint64_t TakeCpuWait() noexcept;

// A loop that its owner has just ended, and that may have been slow because a helper had no CPU.
struct HinderedLoop {
  uint64_t helpers_wait_ticks;  // The most that TakeCpuWait gave a helper that came.
  bool lacked_a_helper;         // An idle thread was offered the loop, and never came.
  double extra_share;           // Of the owner's work, what it did in the helpers' place.
  uint64_t join_ticks;          // When it had run out of work and began to wait for them, or 0 if it did not have to.
};
// Records what that cost as the owner's own wait, though it kept its CPU. The loop began with its last record.
void RecordWaitForHelpers(const HinderedLoop& loop) noexcept;

}  // namespace scull::core::profiler
