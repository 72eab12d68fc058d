// Every thread that has recorded an event. A thread that exits during a recording stays until its log has been read.
#pragma once

#include <list>
#include <mutex>
#include <string>
#include <thread>

#include "platform/function_ref.h"
#include "platform/profiler/thread_log.h"

namespace scull::core::profiler {

struct ThreadIdentity {
  uint64_t serial = 0;  // Unlike the system's id, never reused.
  uint64_t system_id = 0;
  std::string name;
  int lane = 0;  // Above 0 for the tasks of the thread with that system id.
};

struct RecordedThread {
  ThreadLog log;
  ThreadIdentity identity;
  std::thread::id owner = std::this_thread::get_id();
  bool retired = false;
};

class ThreadRegistry {
 public:
  static ThreadRegistry& Get();

  RecordedThread& AddCurrentThread(int lane = 0);
  void Retire(RecordedThread& thread);

  // Visits each thread, then frees the retired ones. `keep_retired` says whether another visit will follow.
  void Visit(bool keep_retired, FunctionRef<void(RecordedThread&)> visit);

  size_t size() const;

 private:
  ThreadRegistry();

  mutable std::mutex mutex_;
  std::list<RecordedThread> threads_;
  std::list<RecordedThread> of_parent_;  // In the child of a fork.
  uint64_t last_serial_ = 0;
  bool keep_retired_ = false;
};

}  // namespace scull::core::profiler
