#include "platform/os/last_words.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <future>
#include <thread>

namespace scull::core {
namespace {

constexpr std::chrono::seconds kLongestFinish(2);
constexpr int kLongestHoldMs = 100;

sem_t termination_asked;
std::atomic<int> terminating_signal = 0;
std::atomic<pid_t> finishing_process = 0;

void DieOfSignal(int signal) {
  std::signal(signal, SIG_DFL);
  kill(getpid(), signal);
}

// The thread that it interrupts should get no further, and the process usually dies within this wait. But that thread
// may hold a lock that `finish` needs, so it is not held for long.
void AskToFinish(int signal) {
  if (finishing_process != getpid()) return DieOfSignal(signal);
  const int interrupted_error = errno;
  terminating_signal = signal;
  sem_post(&termination_asked);
  poll(nullptr, 0, kLongestHoldMs);
  errno = interrupted_error;
}

void FinishWhenAsked(void (*finish)()) {
  pthread_setname_np(pthread_self(), "scull-finish");
  while (sem_wait(&termination_asked) != 0) {
  }
  const std::future<void> finished = std::async(std::launch::async | std::launch::deferred, finish);
  finished.wait_for(kLongestFinish);
  DieOfSignal(terminating_signal);
}

}  // namespace

void FinishBeforeTermination(void (*finish)()) {
  if (finishing_process == getpid()) return;
  sem_init(&termination_asked, 0, 0);
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);  // The thread inherits this, and so never runs the handler itself.
  std::thread(FinishWhenAsked, finish).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  finishing_process = getpid();
  for (const int signal : {SIGTERM, SIGHUP}) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler == SIG_DFL) std::signal(signal, AskToFinish);
  }
}

}  // namespace scull::core
