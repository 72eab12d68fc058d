#include "platform/memory/caching_allocator.h"

#include <algorithm>
#include <bit>

#include "platform/error.h"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(data, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(data, bytes)
#endif

namespace scull::core {
namespace {

// Four classes to each power of two.
size_t ClassOf(size_t bytes) {
  const size_t last = std::max(bytes, kCacheLineBytes) - 1;
  const size_t shift = std::bit_width(last) - 3;
  return shift * 4 + ((last >> shift) & 3);
}

size_t BytesOf(size_t size_class) { return (5 + size_class % 4) << (size_class / 4); }

}  // namespace

void* CachingAllocator::Allocate(size_t bytes) {
  void* data = TakeBlock(ClassOf(bytes));
  // On a device, the queued work of the block's last user may still need all of it.
  if (&source_ == &HostAllocator()) {
    ASAN_POISON_MEMORY_REGION(static_cast<char*>(data) + bytes, BytesOf(ClassOf(bytes)) - bytes);
  }
  return data;
}

void* CachingAllocator::TakeBlock(size_t size_class) {
  {
    const std::lock_guard lock(mutex_);
    if (std::vector<void*>& blocks = free_by_class_[size_class]; !blocks.empty()) {
      void* data = blocks.back();
      blocks.pop_back();
      unused_by_class_[size_class] = std::min(unused_by_class_[size_class], blocks.size());
      cached_bytes_ -= BytesOf(size_class);
      return data;
    }
  }
  try {
    return source_.Allocate(BytesOf(size_class));
  } catch (const OutOfMemory&) {
    ReleaseCached();
    return source_.Allocate(BytesOf(size_class));
  }
}

void CachingAllocator::Free(void* data, size_t bytes) noexcept {
  const size_t size_class = ClassOf(bytes);
  ASAN_UNPOISON_MEMORY_REGION(data, BytesOf(size_class));
  if (BytesOf(size_class) > limit_bytes_) return source_.Free(data, BytesOf(size_class));
  // Starting afresh, not refusing the newcomer, keeps sizes that are no longer used from holding the cache.
  if (cached_bytes() + BytesOf(size_class) > limit_bytes_) ReleaseCached();
  const std::lock_guard lock(mutex_);
  free_by_class_[size_class].push_back(data);
  cached_bytes_ += BytesOf(size_class);
}

void CachingAllocator::ReleaseUnused() {
  const std::lock_guard lock(mutex_);
  for (size_t size_class = 0; size_class < free_by_class_.size(); ++size_class) {
    std::vector<void*>& blocks = free_by_class_[size_class];
    const size_t unused = unused_by_class_[size_class];
    for (size_t i = 0; i < unused; ++i) source_.Free(blocks[i], BytesOf(size_class));
    blocks.erase(blocks.begin(), blocks.begin() + static_cast<ptrdiff_t>(unused));
    cached_bytes_ -= unused * BytesOf(size_class);
    unused_by_class_[size_class] = blocks.size();
  }
}

void CachingAllocator::ReleaseCached() {
  ReleaseUnused();  // This marks all that are left, and the next frees them.
  ReleaseUnused();
}

}  // namespace scull::core
