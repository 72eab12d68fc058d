// Places in one process: a thread for each but the first, and communicators that work in their shared memory.
#pragma once

#include <deque>
#include <exception>
#include <memory>

#include "platform/collective/communicator.h"
#include "platform/collective/monitor.h"
#include "platform/threads/workers.h"

namespace scull::core {

class PlaceGroup {
 public:
  explicit PlaceGroup(int size);
  ~PlaceGroup();

  Communicator& member(int place);

  // Calls `work` with each place's number on its thread, and with 0 on this one. If places fail, throws what the first
  // of them to fail threw, and the group stays usable. For one thread at a time.
  void RunOnAll(FunctionRef<void(int place)> work);

 private:
  class Member;

  // One call that all members make.
  struct Round {
    std::vector<Addend> addends;
    std::vector<std::string> gathered;
    int arrived = 0;
    int left = 0;
    size_t chunks_taken = 0;
    size_t chunks_done = 0;
  };

  void Serve(int place);
  void Attempt(int place, FunctionRef<void(int)> work) noexcept;

  std::vector<std::unique_ptr<Member>> members_;

  Monitor monitor_;  // For all that follows.
  const FunctionRef<void(int)>* work_ = nullptr;
  uint64_t runs_ = 0;
  int working_ = 0;
  bool is_stopping_ = false;
  std::deque<Round> rounds_;  // Of this run.
  int adding_ = 0;            // Members that are at work in the others' arrays.
  int first_failed_ = -1;
  std::exception_ptr error_;

  std::unique_ptr<Workers> workers_;
};

}  // namespace scull::core
