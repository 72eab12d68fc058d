#include "platform/allocator.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "platform/error.h"
#include "platform/machine.h"
#include "platform/text.h"

namespace scull::core {
namespace {

constexpr size_t kHugePageBytes = size_t{2} << 20;

class AlignedAllocator final : public Allocator {
 public:
  void* Allocate(size_t bytes) override {
    const bool huge = bytes >= kHugePageBytes;
    void* data = nullptr;
    // The kernel may promise more than it has, and then kill the process for touching it.
    if (bytes > PhysicalMemoryBytes() ||
        posix_memalign(&data, huge ? kHugePageBytes : kCacheLineBytes, std::max<size_t>(bytes, 1)) != 0) {
      Fail("out of memory: {} are needed at once, on a machine with {}; use a smaller batch or input",
           FormatBytes(static_cast<double>(bytes)), FormatBytes(static_cast<double>(PhysicalMemoryBytes())));
    }
    if (huge) madvise(data, bytes, MADV_HUGEPAGE);
    return data;
  }

  void Free(void* data, size_t /*bytes*/) noexcept override { std::free(data); }
};

}  // namespace

Allocator& HostAllocator() {
  static auto* const allocator = new AlignedAllocator;  // Outlives static objects that hold memory.
  return *allocator;
}

}  // namespace scull::core
