#pragma once

#include <atomic>
#include <cstring>
#include <map>
#include <mutex>

#include "platform/memory/allocator.h"

namespace scull::core {

// Memory of one kind, which starts as NaNs.
class SimulatedHeap {
 public:
  void* Allocate(size_t bytes) {
    Memory memory(bytes);
    std::memset(memory.data(), 0xff, bytes);
    const std::lock_guard lock(mutex_);
    used_ += bytes;
    char* start = memory.data<char>();
    blocks_[start] = std::move(memory);
    return start;
  }
  void Free(void* data) {
    const std::lock_guard lock(mutex_);
    used_ -= blocks_.extract(static_cast<char*>(data)).mapped().bytes();
  }
  bool Holds(const void* data, size_t bytes) {
    const std::lock_guard lock(mutex_);
    const char* start = static_cast<const char*>(data);
    auto block = blocks_.upper_bound(start);
    if (block == blocks_.begin()) return false;
    --block;
    return start + bytes <= block->first + block->second.bytes();
  }
  size_t used() const { return used_; }

 private:
  std::mutex mutex_;
  std::map<const char*, Memory> blocks_;
  std::atomic<size_t> used_ = 0;
};

}  // namespace scull::core
