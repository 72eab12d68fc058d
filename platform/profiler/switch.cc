#include "platform/profiler/switch.h"

#include "platform/os/clock.h"
#include "platform/profiler/cpu_watch.h"
#include "platform/profiler/event.h"

namespace scull::core::profiler {

void Switch::Open(const StepSchedule& schedule) {
  const std::lock_guard lock(mutex_);
  schedule_ = schedule;
  steps_ = off_ns_ = 0;
  is_step_wanted_ = schedule.Includes(0);
  is_scheduled_ = schedule.skip > 0 || schedule.record > 0;
  is_open_ = true;
  Update();
}

void Switch::Close() {
  const std::lock_guard lock(mutex_);
  is_open_ = is_scheduled_ = false;
  Update();
}

void Switch::SetPaused(bool paused) {
  const std::lock_guard lock(mutex_);
  is_paused_ = paused;
  Update();
}

void Switch::CountScheduledStep() {
  const std::lock_guard lock(mutex_);
  is_step_wanted_ = schedule_.Includes(steps_++);
  Update();
}

int64_t Switch::OffNs() const {
  const std::lock_guard lock(mutex_);
  return off_ns_ + (is_off_ ? SteadyNanoseconds() : 0);
}

void Switch::Update() {
  const bool is_on = is_open_ && !is_paused_ && is_step_wanted_;
  if (const bool is_off = is_open_ && !is_on; is_off != is_off_) {
    off_ns_ += is_off ? -SteadyNanoseconds() : SteadyNanoseconds();
    is_off_ = is_off;
  }
  if (is_on == IsRecording()) return;
  if (is_on) CpuWatch::ForgetThePast();
  recording = is_on;
}

}  // namespace scull::core::profiler
