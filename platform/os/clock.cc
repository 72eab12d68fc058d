#include "platform/os/clock.h"

#include <algorithm>
#include <chrono>
#include <thread>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace scull::core {
namespace {

bool HasInvariantCounter() {
#if defined(__x86_64__)
  unsigned a = 0, b = 0, c = 0, d = 0;
  return __get_cpuid(0x80000007, &a, &b, &c, &d) != 0 && (d & (1U << 8)) != 0;
#elif defined(__aarch64__)
  return true;
#else
  return false;
#endif
}

// Firmware sometimes misstates the frequency, so the exact rate is measured all the same.
uint64_t TicksPerCount() {
  uint64_t hertz = 0;
#if defined(__aarch64__)
  asm volatile("mrs %0, cntfrq_el0" : "=r"(hertz));
#endif
  return hertz == 0 ? 1 : std::max<uint64_t>(1'000'000'000 / hertz, 1);
}

struct Reading {
  uint64_t ticks;
  int64_t nanoseconds;
};

// Keeps the tightest of several tries, in case the thread was preempted between the two clocks.
Reading ReadBothClocks() {
  Reading best{};
  uint64_t narrowest = UINT64_MAX;
  for (int attempt = 0; attempt < 8; ++attempt) {
    const uint64_t before = Ticks();
    const int64_t nanoseconds = SteadyNanoseconds();
    const uint64_t width = Ticks() - before;
    if (width >= narrowest) continue;
    narrowest = width;
    best = {before + width / 2, nanoseconds};
  }
  return best;
}

double MeasureNanosecondsPerTick(const Reading& origin) {
  if (!kTicksAreCycles) return 1;
  constexpr int64_t kShortestBaselineNs = 2'000'000;  // Enough for ten parts in a million.
  std::this_thread::sleep_for(std::chrono::nanoseconds(origin.nanoseconds + kShortestBaselineNs - SteadyNanoseconds()));
  const Reading now = ReadBothClocks();
  return static_cast<double>(now.nanoseconds - origin.nanoseconds) / static_cast<double>(now.ticks - origin.ticks);
}

}  // namespace

const bool kTicksAreCycles = HasInvariantCounter();
const uint64_t kTicksPerCount = TicksPerCount();
static const Reading kOrigin = ReadBothClocks();

int64_t SteadyNanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

const TickScale& TickScale::Get() {
  static const TickScale kScale{kOrigin.ticks, MeasureNanosecondsPerTick(kOrigin)};
  return kScale;
}

}  // namespace scull::core
