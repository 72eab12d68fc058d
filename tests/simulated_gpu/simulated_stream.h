#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <random>
#include <thread>

namespace scull::core {

// Runs its work in order, later and after random delays.
class SimulatedStream {
 public:
  explicit SimulatedStream(uint32_t seed) : thread_([this, seed] { Serve(seed); }) {}
  ~SimulatedStream() {
    Queue(nullptr);
    thread_.join();
  }

  void Queue(std::function<void()> work) {
    const std::lock_guard lock(mutex_);
    queue_.push_back(std::move(work));
    changed_.notify_all();
  }

  void Wait() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return queue_.empty(); });
  }

  bool IsIdle() {
    const std::lock_guard lock(mutex_);
    return queue_.empty();
  }

 private:
  void Serve(uint32_t seed) {
    std::minstd_rand engine(seed);
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [this] { return !queue_.empty(); });
      const std::function<void()> work = std::move(queue_.front());
      if (!work) return;
      lock.unlock();
      if (engine() % 4 == 0) std::this_thread::sleep_for(std::chrono::microseconds(engine() % 100));
      work();
      lock.lock();
      queue_.pop_front();
      changed_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> queue_;
  std::thread thread_;
};

}  // namespace scull::core
