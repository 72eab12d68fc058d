#include "platform/cuda/device_memory.h"

#include "platform/arithmetic.h"
#include "platform/error.h"

namespace scull::core {
namespace {

// The driver hands out no finer pieces than these.
size_t Rounded(size_t bytes) {
  constexpr int64_t kSmallStep = 512;
  constexpr int64_t kPageBytes = int64_t{2} << 20;
  const int64_t wanted = std::max<int64_t>(static_cast<int64_t>(bytes), 1);
  return RoundUp(wanted, wanted < kPageBytes ? kSmallStep : kPageBytes);
}

}  // namespace

DeviceMemory::Pool::~Pool() {
  const std::lock_guard lock(memory_.mutex_);
  while (!idle_.empty()) memory_.Release(idle_.begin()->second);
}

void* DeviceMemory::Pool::Allocate(size_t bytes) {
  bytes = Rounded(bytes);
  const std::lock_guard lock(memory_.mutex_);
  if (const auto fit = idle_.lower_bound(bytes); fit != idle_.end() && fit->first <= bytes + bytes / 2) {
    void* data = fit->second;
    memory_.TakeFromIdle(memory_.allocations_.at(data));
    return data;
  }
  void* data = memory_.Malloc(bytes);
  memory_.allocations_[data] = {this, bytes};
  return data;
}

void DeviceMemory::Pool::Free(void* data, size_t /*bytes*/) noexcept {
  const std::lock_guard lock(memory_.mutex_);
  Allocation& allocation = memory_.allocations_.find(data)->second;
  allocation.in_pool = idle_.emplace(allocation.bytes, data);
  if (is_for_captures_) return;
  allocation.in_line = memory_.releasable_.insert(memory_.releasable_.end(), data);
  memory_.releasable_bytes_ += allocation.bytes;
  if (allocation.bytes > memory_.most_idle_bytes_) memory_.Release(data);
  memory_.ReleaseDownTo(memory_.most_idle_bytes_);
}

void DeviceMemory::ReleaseIdle() {
  const std::lock_guard lock(mutex_);
  ReleaseDownTo(0);
}

void* DeviceMemory::Malloc(size_t bytes) {
  try {
    return api_.Malloc(bytes);
  } catch (const OutOfMemory&) {
    ReleaseDownTo(0);
    return api_.Malloc(bytes);
  }
}

void DeviceMemory::TakeFromIdle(Allocation& allocation) {
  allocation.pool->idle_.erase(allocation.in_pool);
  if (allocation.pool->is_for_captures_) return;
  releasable_.erase(allocation.in_line);
  releasable_bytes_ -= allocation.bytes;
}

void DeviceMemory::Release(void* data) {
  TakeFromIdle(allocations_.extract(data).mapped());
  api_.Free(data);
}

void DeviceMemory::ReleaseDownTo(size_t idle_bytes) {
  while (releasable_bytes_ > idle_bytes) Release(releasable_.front());
}

}  // namespace scull::core
