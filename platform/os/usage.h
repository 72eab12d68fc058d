// What the system has counted of a thread's and a process's use of the CPUs.
#pragma once

#include <cstdint>
#include <optional>

namespace scull::core {

struct Usage {
  int64_t cpu_ns = 0;
  int64_t voluntary_switches = 0;    // It slept.
  int64_t involuntary_switches = 0;  // It could have gone on, and lost the CPU.
  int64_t minor_faults = 0;
  int64_t major_faults = 0;
};

Usage ProcessUsage();
// Its cpu_ns lags by up to a tick of the scheduler, and ThreadCpuNanoseconds does not.
Usage ThreadUsage();

int64_t ThreadCpuNanoseconds();
// Some sandboxes advance that clock only every 10 ms.
bool IsThreadCpuClockFine();
// How long this thread has been ready and not running. It takes some microseconds, and not every kernel counts it.
std::optional<int64_t> ThreadRunDelayNanoseconds();

}  // namespace scull::core
