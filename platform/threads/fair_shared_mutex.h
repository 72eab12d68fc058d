// A readers-writer lock in which a waiting writer holds back new readers. With glibc's, a busy service whose
// requests overlap would keep a writer out for ever.
#pragma once

#include <mutex>
#include <shared_mutex>

namespace scull::core {

class FairSharedMutex {
 public:
  void lock() {
    const std::lock_guard in_turn(turnstile_);
    mutex_.lock();
  }
  void unlock() { mutex_.unlock(); }

  void lock_shared() {
    const std::lock_guard in_turn(turnstile_);
    mutex_.lock_shared();
  }
  void unlock_shared() { mutex_.unlock_shared(); }

 private:
  std::mutex turnstile_;
  std::shared_mutex mutex_;
};

}  // namespace scull::core
