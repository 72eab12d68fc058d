// The working memory of all the runs in the process. A run borrows its arena and gives it back, so models that take
// turns share one, and whatever has gone unneeded for a while returns to the system.
//
// Every so many runs or seconds, whichever comes first, a sweep frees what has not been needed since the last sweep.
// If that memory is soon asked for again, sweeps become rarer, so that a steady mix of sizes pays for few page faults.
#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "platform/memory/caching_allocator.h"

namespace scull::core {

// Safe from any thread.
class MemoryPool {
 public:
  struct Arena {
    Memory memory;
    bool was_needed = false;  // Whether a run has used half of it or more since the last sweep.
  };

  // Less than this is not worth the pool's lock, and its user may as well keep it.
  static constexpr size_t kSmallestLentBytes = size_t{1} << 20;

  // Without a timer, only runs bring sweeps on.
  explicit MemoryPool(bool has_timer = false);
  static MemoryPool& OfProcess();

  // The smallest idle arena that is large enough, or else a new one.
  Arena Take(size_t bytes);
  void Give(Arena arena);
  // For memory whose size is known only as a step runs.
  Allocator& buffers() { return buffers_; }

  // Call after each step.
  void CountRun();
  // Frees all that is not in use.
  void ReleaseIdle();

  // Of all arenas, and of the buffers that are not in use.
  size_t bytes() const { return arena_bytes_.load(std::memory_order_relaxed) + buffers_.cached_bytes(); }

 private:
  // These two need the lock.
  void Sweep();
  void ReleaseUnneededArenas();
  void SweepWhileIdle();

  const bool has_timer_;
  CachingAllocator buffers_;
  std::atomic<size_t> arena_bytes_ = 0;
  std::mutex mutex_;
  std::vector<Arena> idle_;  // The last used is last.
  int patience_ = 1;         // Multiplies the time between sweeps.
  int runs_since_sweep_ = 0;
  int64_t swept_ns_ = 0;
  int64_t released_ns_ = 0;
  size_t regretted_bytes_ = SIZE_MAX;  // Holding this much again shows that the last release came too soon.
  bool timer_runs_ = false;
};

}  // namespace scull::core
