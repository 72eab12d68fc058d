#include "tools/stop_signal.h"

#include <atomic>
#include <csignal>
#include <cstdio>

#include "platform/collective/ranks.h"

namespace scull::tools {
namespace {

std::atomic<int> caught = 0;

void Note(int signal) {
  if (caught.exchange(signal) != 0) std::raise(signal);  // The other of the two came first.
}

}  // namespace

void CatchStopSignals() {
  if (core::CurrentLaunch()) return;
  for (const int signal : {SIGINT, SIGTERM}) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler == SIG_IGN) continue;  // As for a job in the background.
    action.sa_handler = Note;
    action.sa_flags = SA_RESTART | SA_RESETHAND;
    sigaction(signal, &action, nullptr);
  }
}

bool IsStopRequested() { return caught.load(std::memory_order_relaxed) != 0; }

void DieIfStopRequested() {
  if (!IsStopRequested()) return;
  std::fflush(nullptr);
  std::raise(caught);
}

}  // namespace scull::tools
