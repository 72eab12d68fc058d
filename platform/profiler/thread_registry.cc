#include "platform/profiler/thread_registry.h"
#include "platform/os/fork.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace scull::core::profiler {

ThreadRegistry& ThreadRegistry::Get() {
  static auto* const registry = new ThreadRegistry;  // Threads may end after static destructors have run.
  return *registry;
}

ThreadRegistry::ThreadRegistry() {
  HoldAcrossFork(mutex_);
  // The other threads may have been in the middle of their logs, which so can be neither read nor freed.
  WatchForks(this, [this] {
    for (auto thread = threads_.begin(); thread != threads_.end();) {
      const auto current = thread++;
      if (current->owner != std::this_thread::get_id()) of_parent_.splice(of_parent_.end(), threads_, current);
    }
    keep_retired_ = false;
  });
}

RecordedThread& ThreadRegistry::AddCurrentThread(int lane) {
  std::array<char, 16> name{};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  const std::lock_guard lock(mutex_);
  RecordedThread& thread = threads_.emplace_back();
  thread.identity = {++last_serial_, static_cast<uint64_t>(syscall(SYS_gettid)), name.data(), lane};
  if (lane > 0) thread.identity.name += ", task " + std::to_string(lane);
  return thread;
}

void ThreadRegistry::Retire(RecordedThread& thread) {
  const std::lock_guard lock(mutex_);
  thread.retired = true;
  if (!keep_retired_) threads_.remove_if([](const RecordedThread& other) { return other.retired; });
}

void ThreadRegistry::Visit(bool keep_retired, FunctionRef<void(RecordedThread&)> visit) {
  const std::lock_guard lock(mutex_);
  keep_retired_ = keep_retired;
  for (RecordedThread& thread : threads_) visit(thread);
  threads_.remove_if([](const RecordedThread& thread) { return thread.retired; });
}

size_t ThreadRegistry::size() const {
  const std::lock_guard lock(mutex_);
  return threads_.size();
}

}  // namespace scull::core::profiler
