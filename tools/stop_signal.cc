#include "tools/stop_signal.h"

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <thread>

#include "api/places.h"
#include "platform/os/clock.h"

namespace scull::tools {
namespace {

// `timeout` sends its signal twice, once to the command and once to its group.
constexpr uint32_t kLongestEchoMs = 100;
// mpirun leaves a second between SIGTERM and SIGKILL.
constexpr uint32_t kLongestLastStepMs = 250;
constexpr std::chrono::seconds kLongestSave(60);

struct alignas(8) Caught {
  int signal = 0;
  uint32_t ms = 0;
};

std::atomic<Caught> first;
std::atomic<Caught> first_by_hand;
static_assert(std::atomic<Caught>::is_always_lock_free);
core::Ranks* ranks = nullptr;

uint32_t NowMs() { return static_cast<uint32_t>(core::SteadyNanoseconds() / 1'000'000); }

void DieBy(int signal) {
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void Note(int signal) {
  const Caught now{signal, NowMs()};
  Caught earlier;
  first.compare_exchange_strong(earlier, now);
  if (ranks != nullptr || (signal != SIGINT && signal != SIGTERM)) return;
  earlier = {};
  if (first_by_hand.compare_exchange_strong(earlier, now)) return;
  if (earlier.signal != signal || NowMs() - earlier.ms > kLongestEchoMs) DieBy(signal);
}

bool IsStopRequested() { return first.load(std::memory_order_relaxed).signal != 0; }

}  // namespace

void CatchStopSignals() {
  ranks = core::JoinRanks();
  if (ranks != nullptr) ranks->AskAtEachGather(IsStopRequested);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXCPU, SIGUSR1, SIGUSR2}) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_DFL) continue;  // As under nohup, or for a job in the background.
    action.sa_handler = Note;
    action.sa_flags = SA_RESTART;
    sigaction(signal, &action, nullptr);
  }
}

bool IsStopDue() { return ranks != nullptr ? ranks->is_stop_agreed() : IsStopRequested(); }

bool IsStopOverdue() { return IsStopRequested() && NowMs() - first.load().ms > kLongestLastStepMs; }

void DieIfStopRequested() {
  if (!IsStopDue()) return;
  std::fflush(nullptr);
  if (ranks != nullptr) ranks->AllGather("");  // Rank 0 has written its files when this returns.
  DieBy(IsStopRequested() ? first.load().signal : SIGTERM);
}

void LeaveFirstRankTimeToSave() {
  if (core::IsFirstRank()) return;
  std::signal(SIGTERM, IsStopRequested() ? SIG_IGN : SIG_DFL);
  std::this_thread::sleep_for(kLongestSave);
}

}  // namespace scull::tools
