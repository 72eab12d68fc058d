#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <thread>

#include "platform/os/terminal.h"
#include "report/live/watch.h"
#include "tools/command.h"

DEFINE_string(interval, "2", "Between looks.");
DEFINE_int64(looks, 0, "Ends after so many. By default, when the recording stops.");

namespace scull::tools {
namespace {

constexpr const char* kClearScreen = "\x1b[H\x1b[2J";

void Top(const std::vector<std::string>& files) {
  RequireRange("looks", FLAGS_looks, 0, INT64_MAX);
  const double seconds = ParseAmount("interval", FLAGS_interval);
  if (seconds < 0.1 || seconds > 86400) throw UsageError("--interval must be from 0.1 to 86400 seconds");
  const bool redraws = FLAGS_looks != 1 && isatty(STDOUT_FILENO) != 0;
  core::Watch watch(files[0]);
  for (int64_t looks = 1;; ++looks) {
    const core::View view = watch.Look();
    const bool is_last = watch.has_stopped() || looks == FLAGS_looks;
    if (redraws && !(is_last && looks == 1)) std::fputs(kClearScreen, stdout);
    if (!redraws && looks > 1) std::fputs("\n", stdout);
    PrintView(view, "text", {.columns = core::TerminalColumns(stdout).value_or(core::kColumnsOfAPipe)});
    if (is_last || std::fflush(stdout) != 0) return;
    std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
  }
}

}  // namespace

Command TopCommand() {
  return {"top",
          "FILE",
          "Shows what a running process's models are doing, from the timeline that it is recording.",
          {{"interval", "SECONDS"}, {"looks", "N"}},
          Top};
}

}  // namespace scull::tools
