// A readers-writer lock in which a waiting writer holds back new readers. With glibc's, a busy service whose
// requests overlap would keep a writer out for ever.
#pragma once

#include <cstdint>
#include <mutex>
#include <shared_mutex>

namespace scull::core {

class FairSharedMutex {
 public:
  void lock() {
    const std::lock_guard in_turn(turnstile_);
    mutex_.lock();
    ++writers_;
  }
  void unlock() { mutex_.unlock(); }

  void lock_shared() {
    const std::lock_guard in_turn(turnstile_);
    mutex_.lock_shared();
  }
  void unlock_shared() { mutex_.unlock_shared(); }

  // How often it has been held exclusively. While that stays, so does all that it guards. Hold it to ask.
  uint64_t writers() const { return writers_; }

 private:
  std::mutex turnstile_;
  std::shared_mutex mutex_;
  uint64_t writers_ = 0;
};

}  // namespace scull::core
