// Threads that live as long as their owner, and are started anew in the child of a fork. Make it the owner's last
// member, so that they end before what they use.
#pragma once

#include <functional>
#include <string>
#include <thread>
#include <vector>

namespace scull::core {

class Workers {
 public:
  struct Callbacks {
    std::string name;                       // Of the threads, before their numbers.
    std::function<void(int worker)> serve;  // A thread's whole life.
    std::function<void()> dismiss;          // Makes every `serve` return.
    std::function<void()> forget_threads;   // In the child of a fork, resets what they may have been waiting on.
  };

  // Worker 0 is the caller, so `count - 1` threads are started.
  Workers(int count, Callbacks callbacks);
  ~Workers();
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

 private:
  void Start();
  void Stop();

  const int count_;
  const Callbacks callbacks_;
  std::vector<std::thread> threads_;
};

}  // namespace scull::core
