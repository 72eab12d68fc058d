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

// For the loop's owner, which has just waited so long for a helper that had no CPU.
void RecordHelpersCpuWait(uint64_t ticks) noexcept;

}  // namespace scull::core::profiler
