// What a recording is asked to keep.
#pragma once

#include <cstdint>
#include <string_view>

namespace scull::core::profiler {

// Whose time a report's Total counts: the host's, the device's, or both.
enum class State { kCpu, kGpu, kAll };

enum class TracerOption {
  kDefault,      // One event for each planned step.
  kOpDetail,     // Also its prepare_data, infer_shape and compute.
  kAllOpDetail,  // The same events, reported for each single op as well as for its type.
};

enum class SortKey { kFirstEnd, kCalls, kTotal, kMax, kMin, kAverage, kCpuTime, kGpuTime };

// Which steps are recorded: after `skip`, the first `record` of every `period`. 0 stands for all, and for just once.
struct StepSchedule {
  int64_t skip = 0;
  int64_t record = 0;
  int64_t period = 0;

  bool Includes(int64_t step) const {
    return step >= skip && (record == 0 || (period == 0 ? step - skip : (step - skip) % period) < record);
  }
};

// Each takes Paddle's spelling, and throws an Error that lists the choices.
State ParseState(std::string_view text);
TracerOption ParseTracerOption(std::string_view text);
SortKey ParseSortKey(std::string_view text);

const char* Spelling(State state);
const char* Spelling(TracerOption option);
const char* Spelling(SortKey key);

}  // namespace scull::core::profiler
