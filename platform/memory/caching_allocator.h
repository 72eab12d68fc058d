// Keeps freed blocks for reuse, up to a byte limit. Sizes are rounded up by a quarter at most.
#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <vector>

#include "platform/memory/allocator.h"

namespace scull::core {

class CachingAllocator final : public Allocator {
 public:
  CachingAllocator(Allocator& source, size_t limit_bytes) : source_(source), limit_bytes_(limit_bytes) {}
  ~CachingAllocator() override { ReleaseCached(); }

  void* Allocate(size_t bytes) override;
  void Free(void* data, size_t bytes) noexcept override;

  size_t cached_bytes() const { return cached_bytes_.load(std::memory_order_relaxed); }
  void ReleaseCached();
  // Frees the blocks that nobody has taken since the last call.
  void ReleaseUnused();

 private:
  void* TakeBlock(size_t size_class);

  Allocator& source_;
  const size_t limit_bytes_;
  std::mutex mutex_;
  std::array<std::vector<void*>, 256> free_by_class_;
  std::array<size_t, 256> unused_by_class_{};  // So many at the bottom of each list.
  std::atomic<size_t> cached_bytes_ = 0;
};

}  // namespace scull::core
