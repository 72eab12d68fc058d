// Threads that are recruited, not queued for. Whoever has work does it, and offers it to idle threads through their
// mailboxes; an offer that nobody took is withdrawn. So the caller never blocks while there is work to do, progress
// never depends on a worker waking, and one pool serves any number of callers and nested loops.
#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "platform/memory/allocator.h"
#include "platform/os/float_mode.h"

namespace scull::core {

class Workers;

inline constexpr int kMaxThreads = 1024;

// Work that several threads can join.
class Job {
 public:
  // Returns when there is nothing left to pick up.
  virtual void Work() noexcept = 0;
  bool HasHelpers() const { return helpers_.load(std::memory_order_acquire) > 0; }

 protected:
  ~Job() = default;

 private:
  friend class Mailbox;
  std::atomic<int> helpers_ = 0;                         // Threads inside Work, and offers not yet taken.
  const bool flushes_subnormals_ = FlushesSubnormals();  // Results must not depend on who does the work.
};

// One thread's inbox, with room for one job. It starts closed.
class alignas(kCacheLineBytes) Mailbox {
 public:
  // For any thread.
  bool Offer(Job& job);
  bool Withdraw(Job& job);
  void Wake();

  // For the owner.
  void Open() { slot_.store(nullptr, std::memory_order_relaxed); }
  void Close() { slot_.store(this, std::memory_order_relaxed); }
  bool ServeOffer();
  void SleepUnless(const std::atomic<bool>& stopping);

 private:
  std::atomic<void*> slot_ = this;  // Null when idle, a Job when offered one, `this` when busy or closed.
  std::atomic<bool> sleeping_ = false;
  std::mutex mutex_;
  std::condition_variable woken_;
};

// Waits with growing patience: spins, then yields the core to whoever is being waited for.
class Backoff {
 public:
  void Pause();
  // Whether the wait has been long enough that sleeping costs little by comparison.
  bool tired() const { return tired_; }

 private:
  int spins_ = 0;
  int64_t since_ns_ = 0;
  bool tired_ = false;
};

class ThreadPool {
 public:
  // `threads` counts the caller, so one thread means no workers.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  // Two sets of spinning workers on the same cores wreck each other, so users of one size share a pool.
  static std::shared_ptr<ThreadPool> Shared(int threads);

  // 1 and up on workers, 0 on every other thread.
  static int WorkerIndex();

  // How many of its threads could run at once when it was made.
  int cpus() const { return cpus_; }
  int threads() const { return static_cast<int>(mailboxes_.size()) + 1; }
  std::vector<Mailbox>& mailboxes() { return mailboxes_; }

 private:
  void WorkerLoop(int worker);

  std::vector<Mailbox> mailboxes_;
  const int cpus_;
  std::atomic<bool> stopping_ = false;
  std::unique_ptr<Workers> workers_;
};

}  // namespace scull::core
