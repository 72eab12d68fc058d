#include "platform/os/last_words.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

namespace scull::core {
namespace {

constexpr int kMostMillisecondsToFinish = 2000;

sem_t termination_asked;
std::atomic<pid_t> finishing_process = 0;
std::atomic<bool> has_finished = false;

// The thread that it interrupted may hold a lock that `finish` needs, so the wait has a limit.
void WaitThenDie(int signal) {
  if (finishing_process == getpid()) {
    sem_post(&termination_asked);
    for (int waited = 0; waited < kMostMillisecondsToFinish && !has_finished; ++waited) poll(nullptr, 0, 1);
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

void FinishBeforeTermination(void (*finish)()) {
  if (finishing_process == getpid()) return;
  sem_init(&termination_asked, 0, 0);
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);  // The thread inherits this, and so never runs the handler itself.
  std::thread([finish] {
    pthread_setname_np(pthread_self(), "scull-finish");
    while (sem_wait(&termination_asked) != 0) {
    }
    finish();
    has_finished = true;
  }).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  finishing_process = getpid();
  for (const int signal : {SIGTERM, SIGHUP}) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler == SIG_DFL) std::signal(signal, WaitThenDie);
  }
}

}  // namespace scull::core
