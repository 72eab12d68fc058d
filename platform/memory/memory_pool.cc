#include "platform/memory/memory_pool.h"

#include <algorithm>
#include <thread>

#include "platform/error.h"
#include "platform/os/clock.h"
#include "platform/os/fork.h"

namespace scull::core {
namespace {

constexpr size_t kMostIdleBufferBytes = size_t{512} << 20;
constexpr size_t kBytesWorthSweeping = size_t{8} << 20;
constexpr int kRunsBetweenSweeps = 16;
constexpr int64_t kNsBetweenSweeps = 1'000'000'000;
constexpr int kMostPatience = 32;
constexpr int64_t kLongestRegretNs = 2 * kMostPatience * kNsBetweenSweeps;

}  // namespace

MemoryPool::MemoryPool(bool has_timer) : has_timer_(has_timer), buffers_(HostAllocator(), kMostIdleBufferBytes) {}

MemoryPool& MemoryPool::OfProcess() {
  static MemoryPool* const pool = [] {
    auto* made = new MemoryPool(/*has_timer=*/true);  // Outlives its timer, and models in static objects.
    HoldAcrossFork(made->mutex_);
    WatchForks(made, [made] { made->timer_runs_ = false; });
    return made;
  }();
  return *pool;
}

MemoryPool::Arena MemoryPool::Take(size_t bytes) {
  {
    const std::lock_guard lock(mutex_);
    const auto waste = [&](const Arena& arena) { return arena.memory.bytes() - bytes; };  // Huge if it is too small.
    const auto best = std::ranges::min_element(idle_.rbegin(), idle_.rend(), {}, waste);
    if (best != idle_.rend()) {
      Arena arena = std::move(*best);
      idle_.erase(std::next(best).base());
      arena.was_needed |= 2 * bytes >= arena.memory.bytes();
      if (arena.memory.bytes() >= bytes) return arena;
      arena_bytes_ -= arena.memory.bytes();  // A larger one takes its place.
    }
  }
  Arena arena{.was_needed = true};
  try {
    arena.memory = Memory(bytes);
  } catch (const OutOfMemory&) {
    ReleaseIdle();
    arena.memory = Memory(bytes);
  }
  arena_bytes_ += bytes;
  return arena;
}

void MemoryPool::Give(Arena arena) {
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(arena));
}

void MemoryPool::CountRun() {
  if (bytes() < kBytesWorthSweeping) return;
  const std::lock_guard lock(mutex_);
  if (++runs_since_sweep_ >= patience_ * kRunsBetweenSweeps) Sweep();
  if (!has_timer_ || timer_runs_) return;
  try {
    std::thread(&MemoryPool::SweepWhileIdle, this).detach();
    timer_runs_ = true;
    swept_ns_ = SteadyNanoseconds();
  } catch (const std::exception&) {
    // The process may have no more threads. Its runs still sweep.
  }
}

// The timer's thread lives only while there is something to give back.
void MemoryPool::SweepWhileIdle() {
  std::unique_lock lock(mutex_);
  while (bytes() >= kBytesWorthSweeping) {
    const int64_t left_ns = swept_ns_ + patience_ * kNsBetweenSweeps - SteadyNanoseconds();
    if (left_ns <= 0) {
      Sweep();
      continue;
    }
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::nanoseconds(left_ns));
    lock.lock();
  }
  timer_runs_ = false;
}

void MemoryPool::Sweep() {
  runs_since_sweep_ = 0;
  swept_ns_ = SteadyNanoseconds();
  const size_t before = bytes();
  if (before >= regretted_bytes_) {
    if (swept_ns_ - released_ns_ < kLongestRegretNs) patience_ = std::min(2 * patience_, kMostPatience);
    regretted_bytes_ = SIZE_MAX;
  }
  ReleaseUnneededArenas();
  buffers_.ReleaseUnused();
  if (const size_t after = bytes(); after + kSmallestLentBytes <= before) {
    TrimHeap();
    released_ns_ = swept_ns_;
    regretted_bytes_ = (before + after) / 2;
  }
}

void MemoryPool::ReleaseUnneededArenas() {
  for (Arena& arena : idle_) {
    if (std::exchange(arena.was_needed, false)) continue;
    arena_bytes_ -= arena.memory.bytes();
    arena.memory = Memory();
  }
  std::erase_if(idle_, [](const Arena& arena) { return arena.memory.data() == nullptr; });
}

void MemoryPool::ReleaseIdle() {
  const std::lock_guard lock(mutex_);
  const size_t before = bytes();
  for (Arena& arena : idle_) arena.was_needed = false;
  ReleaseUnneededArenas();
  buffers_.ReleaseCached();
  if (bytes() + kSmallestLentBytes <= before) TrimHeap();
}

}  // namespace scull::core
