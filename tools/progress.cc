#include "tools/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include "platform/os/clock.h"
#include "platform/text.h"

namespace scull::tools {
namespace {

constexpr int64_t kDelayNs = 1'000'000'000;
constexpr int64_t kPeriodNs = 200'000'000;
constexpr const char* kClearLine = "\r\x1b[K";

}  // namespace

Progress::Progress(int64_t steps)
    : steps_(steps),
      is_terminal_(isatty(STDERR_FILENO) != 0),
      start_ns_(core::SteadyNanoseconds()),
      next_ns_(start_ns_ + kDelayNs) {}

Progress::~Progress() {
  if (is_shown_) std::fputs(kClearLine, stderr);
}

void Progress::Show(int64_t steps_done) {
  const int64_t now_ns = core::SteadyNanoseconds();
  if (now_ns < next_ns_) return;
  next_ns_ = now_ns + kPeriodNs;
  is_shown_ = true;
  const double step_ns = static_cast<double>(now_ns - start_ns_) / static_cast<double>(steps_done);
  std::fputs(fmt::format("{}step {} of {}, {} each, {:.0f} s left", kClearLine, steps_done, steps_,
                         core::FormatTime(step_ns), step_ns * static_cast<double>(steps_ - steps_done) / 1e9)
                 .c_str(),
             stderr);
}

}  // namespace scull::tools
