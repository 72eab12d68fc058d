// The clocks: cheap ticks for events, and nanoseconds for everything else.
#pragma once

#include <cstdint>

namespace scull::core {

int64_t SteadyNanoseconds();

// Whether the CPU's own counter runs at one rate on every core.
extern const bool kTicksAreCycles;
// Arm's virtual counter may be as slow as 25 MHz.
extern const uint64_t kTicksPerCount;

// The cheapest steady clock that the machine has, in units of its own, which are about a nanosecond or less.
inline uint64_t Ticks() {
#if defined(__x86_64__)
  if (kTicksAreCycles) [[likely]] {
    return __builtin_ia32_rdtsc();
  }
#elif defined(__aarch64__)
  uint64_t count = 0;
  asm volatile("mrs %0, cntvct_el0" : "=r"(count));
  return count * kTicksPerCount;
#endif
  return SteadyNanoseconds();
}

// Gives nanoseconds since the library was loaded. The rate is measured once, so all times in a process are on one
// scale.
struct TickScale {
  static const TickScale& Get();

  int64_t ToNanoseconds(uint64_t ticks) const {
    return static_cast<int64_t>(static_cast<double>(static_cast<int64_t>(ticks - origin)) * nanoseconds_per_tick);
  }

  uint64_t origin;
  double nanoseconds_per_tick;
};

inline int64_t TicksToNanoseconds(uint64_t ticks) { return TickScale::Get().ToNanoseconds(ticks); }

}  // namespace scull::core
