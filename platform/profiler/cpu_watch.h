// Finds the time for which a thread could have run and had no CPU: the wall time less its CPU time, unless it slept.
//
// Reading the CPU time is a system call, which can take microseconds. But a scheduler's turns are long, so a wait shows
// as a long gap between two records. The thread looks only after such a gap, and now and then to keep its baseline
// fresh.
#pragma once

#include <cstdint>

namespace scull::core::profiler {

// Each thread has its own.
class CpuWatch {
 public:
  struct Wait {
    uint64_t now_ticks;  // After the look, since a thread often loses its CPU in just that system call.
    uint64_t ticks;      // Since the last look.
  };

  bool IsLong(uint64_t gap_ticks) const { return gap_ticks >= long_gap_ticks_; }
  bool IsDue(uint64_t ticks, uint64_t last_ticks) const { return ticks >= due_ticks_ || IsLong(ticks - last_ticks); }
  Wait Look();

  // Every thread's next look finds no wait. Call when recording starts or resumes.
  static void ForgetThePast();

 private:
  // Of `off_ns` without a CPU, the part in which the thread was not asleep.
  int64_t ReadyNs(int64_t off_ns);

  uint64_t due_ticks_ = 0;
  uint64_t long_gap_ticks_ = 0;
  uint64_t ticks_ = 0;
  int64_t cpu_ns_ = 0;
  uint32_t epoch_ = 0;
  int64_t sleeps_ = 0;
  int64_t preemptions_ = 0;  // As of the last reading of the kernel's own count of the waits.
  int64_t delay_ns_ = -1;    // That count, plus the waits found since. Negative until it has been read.
};

// Tells a helper that has no CPU from one that is only waking up.
class HelperAbsence {
 public:
  // Call for each loop to which a helper did not come. Returns whether such loops have gone on for too long.
  bool HasLasted(uint64_t start_ticks, uint64_t end_ticks);

 private:
  uint64_t since_ticks_ = 0;
  uint64_t until_ticks_ = 0;
};

}  // namespace scull::core::profiler
