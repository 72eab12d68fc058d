#pragma once

#include <cstdint>

namespace scull::core {

int64_t SteadyNanoseconds();

// Whether the CPU's time-stamp counter runs at one rate on every core.
extern const bool kTicksAreCycles;

// The cheapest steady clock that the machine has, in units of its own.
inline uint64_t Ticks() {
#if defined(__x86_64__)
  if (kTicksAreCycles) [[likely]] {
    return __builtin_ia32_rdtsc();
  }
#endif
  return SteadyNanoseconds();
}

// Nanoseconds since the library was loaded. The rate is measured once, so every time in a process is on one scale.
int64_t TicksToNanoseconds(uint64_t ticks);

}  // namespace scull::core
