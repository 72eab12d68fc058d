#include "platform/threads/thread_pool.h"

#include <map>
#include <thread>

#include "platform/error.h"
#include "platform/os/clock.h"
#include "platform/os/fork.h"
#include "platform/os/machine.h"
#include "platform/threads/workers.h"

namespace scull::core {
namespace {

constexpr int kSpinsBetweenLooks = 256;
// On a busy machine a yield gives away a whole turn of milliseconds, which is too much for a wait within a step.
constexpr int64_t kSpinningNs = 30'000;
// Waking a parked thread takes 20 to 60 us, and steps often follow each other closely.
constexpr int64_t kPatienceNs = 300'000;

thread_local int worker_index = 0;

size_t WorkerCount(int threads) {
  Require(threads >= 1 && threads <= kMaxThreads, "cannot run on {} threads; ask for 1 to {}", threads, kMaxThreads);
  return threads - 1;
}

}  // namespace

bool Mailbox::Offer(Job& job) {
  if (slot_.load(std::memory_order_relaxed) != nullptr) return false;
  job.helpers_.fetch_add(1, std::memory_order_relaxed);  // First, or the helper could leave before it is counted.
  void* idle = nullptr;
  if (!slot_.compare_exchange_strong(idle, &job)) {
    job.helpers_.fetch_sub(1, std::memory_order_release);
    return false;
  }
  // Sequentially consistent with SleepUnless: either we see the sleeper, or it sees the offer.
  if (sleeping_.load()) Wake();
  return true;
}

bool Mailbox::Withdraw(Job& job) {
  void* offered = &job;
  if (slot_.load(std::memory_order_relaxed) != offered || !slot_.compare_exchange_strong(offered, nullptr))
    return false;
  job.helpers_.fetch_sub(1, std::memory_order_release);
  return true;
}

void Mailbox::Wake() {
  {
    const std::lock_guard lock(mutex_);
    sleeping_.store(false);
  }
  woken_.notify_one();
}

bool Mailbox::ServeOffer() {
  void* offered = slot_.load(std::memory_order_relaxed);
  if (offered == nullptr || !slot_.compare_exchange_strong(offered, this)) return false;
  Job& job = *static_cast<Job*>(offered);
  const SubnormalMode mode(job.flushes_subnormals_);
  job.Work();
  Open();  // Before leaving, so that the job's owner finds us idle for its next one.
  job.helpers_.fetch_sub(1, std::memory_order_release);  // The job may be gone after this.
  return true;
}

void Mailbox::SleepUnless(const std::atomic<bool>& stopping) {
  std::unique_lock lock(mutex_);
  sleeping_.store(true);
  // Once woken we stay up even if the offer was withdrawn meanwhile, since more are likely to follow.
  if (slot_.load() == nullptr && !stopping.load()) woken_.wait(lock, [this] { return !sleeping_.load(); });
  sleeping_.store(false);
}

void Backoff::Pause() {
  if (++spins_ < kSpinsBetweenLooks) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");  // `yield` does nothing on most cores, and this takes about as long as x86's pause.
#endif
    return;
  }
  spins_ = 0;
  const int64_t now = SteadyNanoseconds();
  if (since_ns_ == 0) since_ns_ = now;
  if (now - since_ns_ >= kSpinningNs) std::this_thread::yield();
  tired_ = now - since_ns_ > kPatienceNs;
}

ThreadPool::ThreadPool(int threads) : mailboxes_(WorkerCount(threads)), cpus_(threads > 1 ? AvailableCpus() : 1) {
  for (Mailbox& mailbox : mailboxes_) mailbox.Open();
  const auto dismiss = [this] {
    stopping_.store(true);
    for (Mailbox& mailbox : mailboxes_) mailbox.Wake();
  };
  const auto forget = [this] {
    for (Mailbox& mailbox : mailboxes_) {
      ReplaceWithoutDestroying(mailbox);
      mailbox.Open();
    }
  };
  workers_ = std::make_unique<Workers>(
      threads, Workers::Callbacks{"scull-", [this](int worker) { WorkerLoop(worker); }, dismiss, forget});
}

ThreadPool::~ThreadPool() = default;

std::shared_ptr<ThreadPool> ThreadPool::Shared(int threads) {
  static std::mutex mutex;
  static std::map<int, std::weak_ptr<ThreadPool>> pools;
  const std::lock_guard lock(mutex);
  std::shared_ptr<ThreadPool> pool = pools[threads].lock();
  if (!pool) pools[threads] = pool = std::make_shared<ThreadPool>(threads);
  return pool;
}

int ThreadPool::WorkerIndex() { return worker_index; }

void ThreadPool::WorkerLoop(int worker) {
  worker_index = worker;
  Mailbox& mailbox = mailboxes_[worker - 1];
  Backoff backoff;
  while (!stopping_.load(std::memory_order_relaxed)) {
    if (mailbox.ServeOffer()) {
      backoff = Backoff();
    } else if (backoff.tired()) {
      mailbox.SleepUnless(stopping_);
      backoff = Backoff();
    } else {
      backoff.Pause();
    }
  }
}

}  // namespace scull::core
