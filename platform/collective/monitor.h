// A lock with a condition that is waited for by spinning at first, since places are usually close behind each other.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "platform/function_ref.h"
#include "platform/threads/thread_pool.h"

namespace scull::core {

class Monitor {
 public:
  using Lock = std::unique_lock<std::mutex>;

  [[nodiscard]] Lock Enter() { return Lock(mutex_); }

  // These two need the lock.
  void NotifyAll() {
    changes_.fetch_add(1, std::memory_order_relaxed);
    changed_.notify_all();
  }
  void Await(Lock& lock, FunctionRef<bool()> condition) {
    for (Backoff backoff; !backoff.tired();) {
      if (condition()) return;
      const uint64_t seen = changes_.load(std::memory_order_relaxed);
      lock.unlock();
      while (changes_.load(std::memory_order_relaxed) == seen && !backoff.tired()) backoff.Pause();
      lock.lock();
    }
    changed_.wait(lock, condition);
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<uint64_t> changes_ = 0;
};

}  // namespace scull::core
