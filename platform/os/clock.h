// The clocks: cheap ticks for events, and nanoseconds for everything else.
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
