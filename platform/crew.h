#pragma once

#include <functional>
#include <string>
#include <thread>
#include <vector>

namespace scull::core {

// Threads that live as long as their owner, and are started anew in the child of a fork. Make it the owner's last
// member, so that they end before what they use.
class Crew {
 public:
  struct Duties {
    std::string name;                      // Of the threads, before their numbers.
    std::function<void(int seat)> serve;   // A thread's whole life.
    std::function<void()> dismiss;         // Makes every `serve` return.
    std::function<void()> forget_threads;  // In the child of a fork, resets what they may have been waiting on.
  };

  // Seat 0 is the caller's, so `seats - 1` threads are started.
  Crew(int seats, Duties duties);
  ~Crew();
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;

 private:
  void Start();
  void Stop();

  const int seats_;
  const Duties duties_;
  std::vector<std::thread> threads_;
};

}  // namespace scull::core
