#include "platform/profiler/cpu_watch.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "platform/os/clock.h"
#include "platform/os/usage.h"

namespace scull::core::profiler {
namespace {

constexpr double kLongGapNs = 400e3;
constexpr double kLookPeriodNs = 5e6;
// An interrupt or the clocks' own error can account for less.
constexpr int64_t kShortestWaitNs = 50'000;

// 0 until the first recording, and for good where the CPU clock is too coarse to use.
std::atomic<uint32_t> watch_epoch = 0;

}  // namespace

void CpuWatch::ForgetThePast() {
  static const bool kCanWatch = IsThreadCpuClockFine();
  if (kCanWatch) watch_epoch.fetch_add(1, std::memory_order_relaxed);
}

CpuWatch::Wait CpuWatch::Look() {
  const double ns_per_tick = TickScale::Get().nanoseconds_per_tick;
  const uint32_t epoch = watch_epoch.load(std::memory_order_relaxed);
  const int64_t cpu_ns = epoch != 0 ? ThreadCpuNanoseconds() : 0;
  const uint64_t now = Ticks();
  due_ticks_ = now + static_cast<uint64_t>(kLookPeriodNs / ns_per_tick);
  long_gap_ticks_ = static_cast<uint64_t>(kLongGapNs / ns_per_tick);
  const double wall_ns = static_cast<double>(static_cast<int64_t>(now - std::exchange(ticks_, now))) * ns_per_tick;
  const int64_t off_ns = static_cast<int64_t>(wall_ns) - (cpu_ns - std::exchange(cpu_ns_, cpu_ns));
  if (std::exchange(epoch_, epoch) != epoch) {
    sleeps_ = ThreadUsage().voluntary_switches;
    delay_ns_ = -1;
    return {now, 0};
  }
  const int64_t ready_ns = epoch != 0 && off_ns >= kShortestWaitNs ? ReadyNs(off_ns) : 0;
  return {now, ready_ns >= kShortestWaitNs ? static_cast<uint64_t>(static_cast<double>(ready_ns) / ns_per_tick) : 0};
}

int64_t CpuWatch::ReadyNs(int64_t off_ns) {
  const Usage usage = ThreadUsage();
  if (std::exchange(sleeps_, usage.voluntary_switches) == usage.voluntary_switches) {
    if (delay_ns_ >= 0) delay_ns_ += off_ns;
    return off_ns;
  }
  // Only the kernel can tell sleeping from waiting. Asking is slow, so a thread that nothing preempts is spared it.
  if (std::exchange(preemptions_, usage.involuntary_switches) == usage.involuntary_switches) return 0;
  const int64_t known_ns = std::exchange(delay_ns_, ThreadRunDelayNanoseconds().value_or(-1));
  return known_ns >= 0 ? std::clamp<int64_t>(delay_ns_ - known_ns, 0, off_ns) : 0;
}

bool HelperAbsence::HasLasted(uint64_t start_ticks, uint64_t end_ticks) {
  constexpr double kLongestWakingNs = 250e3;  // A worker also stays awake for longer than this.
  const auto waking_ticks = static_cast<uint64_t>(kLongestWakingNs / TickScale::Get().nanoseconds_per_tick);
  if (start_ticks > std::exchange(until_ticks_, end_ticks) + waking_ticks) since_ticks_ = start_ticks;
  return end_ticks > since_ticks_ + waking_ticks;
}

}  // namespace scull::core::profiler
