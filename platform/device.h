// An accelerator with memory of its own, and streams that each run their work in the order in which it was queued.
// Hold the lock while queueing or waiting; the allocator needs none. Whoever releases it leaves stream 0 in use, and
// waiting for all that the others hold.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "platform/device_kind.h"
#include "platform/memory/allocator.h"
#include "platform/precision.h"

namespace scull::core {

// Paddle's names for the events around copies.
inline constexpr const char* kUploadEventName = "GpuMemcpyAsync:CPU->GPU";
inline constexpr const char* kDownloadEventName = "GpuMemcpyAsync:GPU->CPU";

// Both ends are in a device's memory, and they do not overlap.
struct DeviceCopy {
  void* to;
  const void* from;
  size_t bytes;
};

// Work that was captured, and can be queued again with one call. It holds the addresses that it was captured with.
class DeviceReplay {
 public:
  virtual ~DeviceReplay() = default;
  // False if the profiler could not tell its steps apart, so that it must be captured again.
  virtual bool CanBeTraced() const = 0;
  // On stream 0. `launches` has an id from MarkLaunch for each captured step, or is empty.
  virtual void Launch(std::span<const uint32_t> launches) = 0;
};

// One device's membership of a group that adds up arrays. All members begin the same sums in the same order.
class DeviceGroup {
 public:
  virtual ~DeviceGroup() = default;
  // The sum replaces the array. It follows the work on the stream in use, and runs beside what comes later.
  virtual void BeginSum(float* data, size_t count) = 0;
  // The stream in use goes on only once all sums are there.
  virtual void AwaitSums() = 0;
};

class Device {
 public:
  static constexpr int kStreams = 4;

  virtual ~Device() = default;

  [[nodiscard]] std::unique_lock<std::mutex> Lock() {
    std::unique_lock lock(mutex_);
    MakeCurrent();
    return lock;
  }

  virtual std::string Name() const = 0;

  // Memory may be freed while work on stream 0 still uses it: its next user is queued later.
  virtual Allocator& allocator() = 0;
  // Frees the blocks that the allocator keeps for reuse.
  virtual void ReleaseIdleMemory() = 0;

  // Queues a copy. `host` may change as soon as this returns.
  virtual void Upload(void* device, const void* host, size_t bytes) = 0;
  // Copies after the work on the stream in use, then waits for all queued work.
  virtual void Download(void* host, const void* device, size_t bytes) = 0;
  // Queues them together, which costs far less than one by one.
  virtual void CopyAll(std::span<const DeviceCopy> copies) = 0;
  // Waits for all queued work, and throws if any of it failed.
  virtual void Synchronize() = 0;
  // How many uploads and waits there have been. Neither can be captured.
  virtual uint64_t host_contacts() const = 0;

  // Later work goes to this stream.
  virtual void UseStream(int stream) = 0;
  // Sets a mark, numbered from 0, after the work queued on the stream in use.
  virtual void SetMark(int mark) = 0;
  // The stream in use goes on only once the mark, as last set, has been reached.
  virtual void AwaitMark(int mark) = 0;

  virtual bool CanCapture() const = 0;
  // Work between these two is kept and not run. Both are called with stream 0 in use.
  virtual void BeginCapture() = 0;
  virtual std::unique_ptr<DeviceReplay> EndCapture() = 0;
  // What has been captured since the last call belongs to one step.
  virtual void EndCapturedStep() = 0;

  // One member makes the id. Joining returns once all have joined, and the group must not outlive the device.
  virtual std::string NewGroupId() = 0;
  virtual std::unique_ptr<DeviceGroup> JoinGroup(const std::string& id, int index, int size) = 0;

  // After an error: gives up any capture, waits for what was queued, and returns to stream 0.
  virtual void Recover() noexcept = 0;

  virtual void SetPrecision(Precision precision) = 0;
  // For other tools' timelines.
  virtual void BeginRange(const char* name) noexcept = 0;
  virtual void EndRange() noexcept = 0;

 protected:
  virtual void MakeCurrent() = 0;

 private:
  std::mutex mutex_;
};

}  // namespace scull::core
