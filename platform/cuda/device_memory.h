// cudaMalloc is slow and cudaFree waits for the whole GPU, so blocks that have been freed are kept for reuse.
#pragma once

#include <list>
#include <map>
#include <mutex>
#include <unordered_map>

#include "platform/cuda/cuda_api.h"
#include "platform/memory/allocator.h"

namespace scull::core {

// All of one GPU's pools. They share one limit, and when memory runs out they all give back what they keep.
class DeviceMemory {
 public:
  // A block is reused only by its own pool, whose work is all in one order.
  class Pool final : public Allocator {
   public:
    // A pool for captured work gives nothing back while it lives, since the graphs hold its addresses.
    explicit Pool(DeviceMemory& memory, bool is_for_captures = false)
        : memory_(memory), is_for_captures_(is_for_captures) {}
    ~Pool() override;
    Pool(const Pool&) = delete;
    Pool& operator=(const Pool&) = delete;

    void* Allocate(size_t bytes) override;
    void Free(void* data, size_t bytes) noexcept override;

   private:
    friend class DeviceMemory;

    DeviceMemory& memory_;
    const bool is_for_captures_;
    std::multimap<size_t, void*> idle_;  // By size.
  };

  DeviceMemory(CudaApi& api, size_t most_idle_bytes) : api_(api), most_idle_bytes_(most_idle_bytes) {}

  void ReleaseIdle();

 private:
  struct Allocation {
    Pool* pool;
    size_t bytes;
    std::multimap<size_t, void*>::iterator in_pool;  // These two while it is idle.
    std::list<void*>::iterator in_line;
  };

  void* Malloc(size_t bytes);
  void TakeFromIdle(Allocation& allocation);
  void Release(void* data);
  void ReleaseDownTo(size_t idle_bytes);

  CudaApi& api_;
  const size_t most_idle_bytes_;
  std::mutex mutex_;
  std::unordered_map<void*, Allocation> allocations_;
  std::list<void*> releasable_;  // The longest idle first.
  size_t releasable_bytes_ = 0;
};

}  // namespace scull::core
