#include "platform/memory/allocator.h"

#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "platform/error.h"
#include "platform/limits.h"
#include "platform/text.h"

namespace scull::core {
namespace {

constexpr size_t kHugePageBytes = size_t{2} << 20;

class AlignedAllocator final : public Allocator {
 public:
  void* Allocate(size_t bytes) override {
    const bool huge = bytes >= kHugePageBytes;
    const auto text = [](size_t count) { return FormatBytes(static_cast<double>(count)); };
    // The kernel may promise more than it has, and then kill the process for touching it.
    const size_t limit = BytesOfLimit(Limit::kMemoryMib);
    const size_t held = held_.fetch_add(bytes, std::memory_order_relaxed);
    const bool fits = bytes <= limit && held <= limit - bytes;
    void* data = nullptr;
    if (!fits || posix_memalign(&data, huge ? kHugePageBytes : kCacheLineBytes, std::max<size_t>(bytes, 1)) != 0) {
      held_.fetch_sub(bytes, std::memory_order_relaxed);
      throw OutOfMemory(
          fmt::format("out of memory: {} are needed beside the {} in use, {}; or use a smaller batch or input",
                      text(bytes), text(held),
                      fits ? "and the system refuses them; raise the process's limits"
                           : "which passes " + DescribeLimit(Limit::kMemoryMib)));
    }
    if (huge) madvise(data, bytes, MADV_HUGEPAGE);
    return data;
  }

  void Free(void* data, size_t bytes) noexcept override {
    held_.fetch_sub(bytes, std::memory_order_relaxed);
    std::free(data);
  }

 private:
  std::atomic<size_t> held_ = 0;
};

}  // namespace

void TrimHeap() { malloc_trim(0); }

Allocator& HostAllocator() {
  static auto* const allocator = new AlignedAllocator;  // Outlives static objects that hold memory.
  return *allocator;
}

}  // namespace scull::core
