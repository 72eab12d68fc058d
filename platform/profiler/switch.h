// Sets `recording`: on while a recording runs, unless it is paused or its schedule leaves the step out. Safe from any
// thread.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "platform/profiler/options.h"

namespace scull::core::profiler {

class Switch {
 public:
  void Open(const StepSchedule& schedule);
  void Close();
  void SetPaused(bool paused);

  void CountStep() {
    if (is_scheduled_.load(std::memory_order_relaxed)) CountScheduledStep();
  }

  bool is_open() const { return is_open_; }
  // How long it has been off since it was opened.
  int64_t OffNs() const;

 private:
  void CountScheduledStep();
  void Update();

  std::atomic<bool> is_open_ = false;
  std::atomic<bool> is_scheduled_ = false;
  mutable std::mutex mutex_;
  StepSchedule schedule_;
  int64_t steps_ = 0;
  bool is_paused_ = false;
  bool is_step_wanted_ = true;
  bool is_off_ = false;
  int64_t off_ns_ = 0;  // Less the time at which it went off, while it is.
};

}  // namespace scull::core::profiler
