// What a kernel's thread knows of its block. Under nvcc these are CUDA's built-ins. Under any other compiler they go to
// the tests' simulator, so that the very same kernels run without a GPU.
#pragma once

#include <cstdint>
#include <cstring>

#include "platform/host_device.h"

// The first goes before a loop whose arrays must stay in a GPU's registers, and the second before one that would only
// take more registers if it were unrolled.
#if defined(__CUDA_ARCH__)
#define SCULL_UNROLL _Pragma("unroll")
#define SCULL_KEEP_LOOP _Pragma("unroll 1")
#else
#define SCULL_UNROLL
#define SCULL_KEEP_LOOP
#endif

namespace scull::core {

inline constexpr int kWarpThreads = 32;
inline constexpr int kBlockThreads = 256;

// The most that a thread loads or stores with one instruction.
struct alignas(16) WideWord {
  uint64_t halves[2];
};

class BlockSimulator {
 public:
  virtual bool SyncAny(int thread, bool vote) = 0;
  virtual uint32_t ShuffleXor(int thread, uint32_t word, int lane_mask) = 0;

 protected:
  ~BlockSimulator() = default;
};

// All threads of the block must make the same calls, in the same order.
struct ThreadBlock {
  unsigned index;
  int thread;
  void* shared;
  BlockSimulator* simulator;

  // A barrier, which also says whether any thread voted.
  SCULL_HOST_DEVICE bool SyncAny(bool vote) const {
#if defined(__CUDA_ARCH__)
    return __syncthreads_or(vote) != 0;
#else
    return simulator->SyncAny(thread, vote);
#endif
  }

  SCULL_HOST_DEVICE void Sync() const {
#if defined(__CUDA_ARCH__)
    __syncthreads();
#else
    SyncAny(false);
#endif
  }

  // The value of the warp's thread whose lane differs from this one's by the mask.
  template <typename T>
  SCULL_HOST_DEVICE T ShuffleXor(T value, int lane_mask) const {
    constexpr int kWords = sizeof(T) / sizeof(uint32_t);
    static_assert(kWords * sizeof(uint32_t) == sizeof(T));
    uint32_t words[kWords];
    memcpy(words, &value, sizeof(T));
    SCULL_UNROLL
    for (uint32_t& word : words) {
#if defined(__CUDA_ARCH__)
      word = __shfl_xor_sync(~0U, word, lane_mask);
#else
      word = simulator->ShuffleXor(thread, word, lane_mask);
#endif
    }
    memcpy(static_cast<void*>(&value), words, sizeof(T));
    return value;
  }

  // True in the last of `blocks` blocks to get here, which then sees all that the others wrote. The counter starts at
  // zero, and is left so.
  SCULL_HOST_DEVICE bool IsLastToArrive(unsigned* counter, unsigned blocks) const {
#if defined(__CUDA_ARCH__)
    __threadfence();
    Sync();
    const bool is_last = SyncAny(thread == 0 && atomicInc(counter, blocks - 1) == blocks - 1);
    if (is_last) __threadfence();
    return is_last;
#else
    Sync();
    if (thread == 0) *counter = (*counter + 1) % blocks;
    return SyncAny(thread == 0 && *counter == 0);
#endif
  }
};

}  // namespace scull::core
