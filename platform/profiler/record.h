// One entry of a thread's log: the beginning or the end of an event.
#pragma once

#include <cstdint>

#include "platform/profiler/names.h"

namespace scull::core::profiler {

inline constexpr NameId kEndRecord = 0;
inline constexpr NameId kLaunchRecord = 1;

struct Record {
  uint64_t ticks;
  NameId name;      // The event that begins, kEndRecord or kLaunchRecord.
  uint32_t detail;  // A node's id, a launch's id, an outcome, or 0.
};
static_assert(sizeof(Record) == 16);

}  // namespace scull::core::profiler
