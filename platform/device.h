#pragma once

#include <mutex>
#include <string>

#include "platform/allocator.h"

namespace scull::core {

enum class DeviceKind { kCpu, kGpu };

// Paddle's names for the events around copies.
inline constexpr const char* kUploadEventName = "GpuMemcpyAsync:CPU->GPU";
inline constexpr const char* kDownloadEventName = "GpuMemcpyAsync:GPU->CPU";

// An accelerator with memory of its own and a stream of work that runs in the order in which it was queued.
// Hold the lock while queueing or waiting; the allocator needs none.
class Device {
 public:
  virtual ~Device() = default;

  [[nodiscard]] std::unique_lock<std::mutex> Lock() {
    std::unique_lock lock(mutex_);
    MakeCurrent();
    return lock;
  }

  virtual std::string Name() const = 0;

  // Memory may be freed while queued work still uses it: its next user is queued later.
  virtual Allocator& allocator() = 0;

  // Queues a copy. `host` may change as soon as this returns.
  virtual void Upload(void* device, const void* host, size_t bytes) = 0;
  // Waits for all queued work, then copies.
  virtual void Download(void* host, const void* device, size_t bytes) = 0;
  // Waits for all queued work, and throws if any of it failed.
  virtual void Synchronize() = 0;

 protected:
  virtual void MakeCurrent() = 0;

 private:
  std::mutex mutex_;
};

}  // namespace scull::core
