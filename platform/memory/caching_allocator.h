#pragma once

#include <array>
#include <mutex>
#include <vector>

#include "platform/memory/allocator.h"

namespace scull::core {

// Keeps freed blocks for reuse, up to a byte limit. Sizes are rounded up by a quarter at most.
class CachingAllocator final : public Allocator {
 public:
  CachingAllocator(Allocator& source, size_t limit_bytes) : source_(source), limit_bytes_(limit_bytes) {}
  ~CachingAllocator() override { ReleaseCached(); }

  void* Allocate(size_t bytes) override;
  void Free(void* data, size_t bytes) noexcept override;

  size_t cached_bytes() const;

 private:
  void* TakeBlock(size_t size_class);
  void ReleaseCached();

  Allocator& source_;
  const size_t limit_bytes_;
  mutable std::mutex mutex_;
  std::array<std::vector<void*>, 256> free_by_class_;
  size_t cached_bytes_ = 0;
};

}  // namespace scull::core
