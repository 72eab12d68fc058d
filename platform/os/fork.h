// Makes scull work in the child of a fork, which has none of the parent's other threads but all of their locks.
#pragma once

#include <functional>
#include <mutex>

namespace scull::core {

// Every call into scull from a user's thread holds one. A fork waits up to two seconds for those of other threads to
// end. If some have not, their locks are lost to the child, and there this throws.
class LibraryCall {
 public:
  LibraryCall();
  ~LibraryCall();
  LibraryCall(const LibraryCall&) = delete;
  LibraryCall& operator=(const LibraryCall&) = delete;
};

// For a lock that scull's own threads take too. It is never destroyed.
void HoldAcrossFork(std::mutex& mutex);

// For whatever has threads. In a child, `forget` runs at once, and `restart` at its first call into scull.
void WatchForks(const void* owner, std::function<void()> forget, std::function<void()> restart = {});
void UnwatchForks(const void* owner);

// For `forget`: makes a new object in the place of one whose destructor could wait for a thread that is not there.
template <typename T>
void ReplaceWithoutDestroying(T& object) {
  new (&object) T();
}

}  // namespace scull::core
