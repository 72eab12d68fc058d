// Sums arrays over the ranks, one after the other, on a thread of its own: Open MPI moves data only while it is called.
// That thread has the world from Add until Finish or Drop.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>

#include "platform/collective/communicator.h"
#include "platform/memory/allocator.h"
#include "platform/mpi/world.h"

namespace scull::core {

class SumQueue {
 public:
  explicit SumQueue(MpiWorld& world);

  void Add(const Addend& addend);
  // Waits for all sums, and throws if one failed.
  void Finish();
  // Gives them up.
  void Drop(const std::string& why) noexcept;
  // In the child of a fork.
  void ForgetThread();

 private:
  [[noreturn]] void Serve();
  void Sum(const Addend& addend);
  void SumSegment(const Addend& segment);
  void Await(MPI_Request& request);

  MpiWorld& world_;
  Memory parts_;  // What the others hold of this rank's slice.
  std::atomic<bool> is_awaited_ = false;
  std::atomic<bool> is_dropped_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Addend> queue_;
  std::string why_dropped_;
  std::exception_ptr error_;
};

}  // namespace scull::core
