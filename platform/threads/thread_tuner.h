// Whether other threads pay for a short step depends on how far apart the cores are and on what else wants them, and
// both change while a process runs. So the runtime periodically times both one thread and all threads, and uses the
// faster. Loops are split alike either way, so the results do not change.
#pragma once

#include <cstdint>

namespace scull::core {

class ThreadTuner {
 public:
  bool WorksAlone() const { return prefers_alone_ != (steps_left_ < 0); }
  // Call after each step.
  void Record(int64_t step_ns);

 private:
  static constexpr int kShortestStay = 24;

  bool prefers_alone_ = false;
  int steps_left_ = kShortestStay;  // Before the next trial; negative during it.
  double recent_ns_ = 0;
};

}  // namespace scull::core
