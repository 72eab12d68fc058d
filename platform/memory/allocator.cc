#include "platform/memory/allocator.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "platform/arithmetic.h"
#include "platform/error.h"
#include "platform/function_ref.h"
#include "platform/limits.h"
#include "platform/text.h"

namespace scull::core {
namespace {

constexpr size_t kHugePageBytes = size_t{2} << 20;

std::atomic<size_t> held_bytes = 0;

// Counts the bytes against the limit, since the kernel may promise more than it has, and then kill the process for
// touching it. `allocate` gives null if the system refuses.
void* WithinLimit(size_t bytes, FunctionRef<void*()> allocate) {
  const auto text = [](size_t count) { return FormatBytes(static_cast<double>(count)); };
  const size_t limit = BytesOfLimit(Limit::kMemoryMib);
  const size_t held = held_bytes.fetch_add(bytes, std::memory_order_relaxed);
  const bool fits = bytes <= limit && held <= limit - bytes;
  if (void* data = fits ? allocate() : nullptr) {
    if (bytes >= kHugePageBytes) madvise(data, bytes, MADV_HUGEPAGE);
    return data;
  }
  held_bytes.fetch_sub(bytes, std::memory_order_relaxed);
  throw OutOfMemory(fmt::format(
      "out of memory: {} are needed beside the {} in use, {}; or use a smaller batch or input", text(bytes), text(held),
      fits ? "and the system refuses them; raise the process's limits"
           : "which passes " + DescribeLimit(Limit::kMemoryMib)));
}

class AlignedAllocator final : public Allocator {
 public:
  void* Allocate(size_t bytes) override {
    return WithinLimit(bytes, [&] {
      void* data = nullptr;
      const size_t alignment = bytes >= kHugePageBytes ? kHugePageBytes : kCacheLineBytes;
      return posix_memalign(&data, alignment, std::max<size_t>(bytes, 1)) == 0 ? data : nullptr;
    });
  }

  void Free(void* data, size_t bytes) noexcept override {
    held_bytes.fetch_sub(bytes, std::memory_order_relaxed);
    std::free(data);
  }
};

size_t InWholePages(size_t bytes) {
  return RoundUp(std::max<int64_t>(static_cast<int64_t>(bytes), 1), sysconf(_SC_PAGESIZE));
}

// Any run of whole pages of an allocation can be freed by itself.
class PageAllocator final : public Allocator {
 public:
  void* Allocate(size_t bytes) override {
    return WithinLimit(InWholePages(bytes), [&] {
      void* data = mmap(nullptr, InWholePages(bytes), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      return data == MAP_FAILED ? nullptr : data;
    });
  }

  void Free(void* data, size_t bytes) noexcept override {
    held_bytes.fetch_sub(InWholePages(bytes), std::memory_order_relaxed);
    munmap(data, InWholePages(bytes));
  }
};

}  // namespace

std::vector<Memory> AllocateSideBySide(std::span<const size_t> sizes) {
  static auto* const pages = new PageAllocator;  // Outlives static objects that hold memory.
  std::vector<Memory> blocks(sizes.size());
  size_t total = 0;
  for (const size_t bytes : sizes) total += InWholePages(bytes);
  char* next = total > 0 ? static_cast<char*>(pages->Allocate(total)) : nullptr;
  for (size_t index = 0; index < sizes.size(); next += InWholePages(sizes[index++])) {
    blocks[index].allocator_ = pages;
    blocks[index].data_ = next;
    blocks[index].bytes_ = sizes[index];
  }
  return blocks;
}

void TrimHeap() { malloc_trim(0); }

Allocator& HostAllocator() {
  static auto* const allocator = new AlignedAllocator;  // Outlives static objects that hold memory.
  return *allocator;
}

}  // namespace scull::core
