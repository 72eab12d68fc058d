// A GPU with streams of its own. Everything that it queues is tagged for the profiler.
#pragma once

#include <chrono>
#include <deque>
#include <memory>

#include "platform/cuda/cuda_api.h"
#include "platform/cuda/cuda_tracer.h"
#include "platform/cuda/device_fault.h"
#include "platform/cuda/device_memory.h"
#include "platform/cuda/recent_plans.h"
#include "platform/device.h"
#include "platform/function_ref.h"

namespace scull::core {

// Rows of bytes, from one place in a device's memory to another.
struct RowCopy {
  void* to;
  const void* from;
  int64_t row_bytes;
  int64_t rows = 1;
  int64_t to_stride = 0;
  int64_t from_stride = 0;
};

class CudaDevice final : public Device {
 public:
  static constexpr int kCounters = 1024;

  // A sum between GPUs that takes longer than `longest_sum` is given up.
  CudaDevice(std::unique_ptr<CudaApi> api, std::chrono::milliseconds longest_sum);
  ~CudaDevice() override;

  std::string Name() const override { return properties().name; }
  Allocator& allocator() override { return pool_; }
  void Upload(void* device, const void* host, size_t bytes) override;
  void Download(void* host, const void* device, size_t bytes) override;
  void CopyAll(std::span<const DeviceCopy> copies) override;
  void Synchronize() override;
  uint64_t host_contacts() const override { return host_contacts_; }

  void UseStream(int stream) override { stream_ = stream; }
  void SetMark(int mark) override;
  void AwaitMark(int mark) override;

  bool CanCapture() const override { return !tracer_.timer(); }
  void BeginCapture() override;
  std::unique_ptr<DeviceReplay> EndCapture() override;
  void EndCapturedStep() override;
  void Recover() noexcept override;
  void ReleaseIdleMemory() override { memory_.ReleaseIdle(); }

  std::string NewGroupId() override { return api_->NewCommunicatorId(); }
  std::unique_ptr<DeviceGroup> JoinGroup(const std::string& id, int index, int size) override;

  void SetPrecision(Precision precision) override { precision_ = precision; }
  void BeginRange(const char* name) noexcept override { api_->PushRange(name); }
  void EndRange() noexcept override { api_->PopRange(); }

  const GpuProperties& properties() const { return api_->properties(); }
  Precision precision() const { return precision_; }
  // As many blocks as the GPU runs at once, of a kernel with up to 64 registers.
  int64_t resident_blocks() const { return int64_t{4} * properties().multiprocessors; }

  void Copy(void* to, const void* from, size_t bytes);
  void CopyRows(std::span<const RowCopy> copies);
  void Launch(const KernelLaunch& launch);
  void Gemm(GemmProblem problem, const GemmOperands& operands);
  void Convolve(ConvProblem problem, const ConvTensors& tensors);
  void Sort(const PairSort& sort);

  // Queues two pieces of work that share no output. In a replay they run side by side.
  void SideBySide(FunctionRef<void()> first, FunctionRef<void()> second);

  // Memory for work on the stream in use, which may be freed as soon as that has been queued.
  Memory Scratch(size_t bytes);
  // The kCounters zeros of the stream in use, for ThreadBlock::IsLastToArrive.
  unsigned* counters() const { return flags_.data<unsigned>() + stream_ * kCounters; }

  Complaint ComplaintOf(const char* format) const { return {fault_flag(), fault_.data<DeviceFault>(), format}; }
  // Not 0 from when a kernel has met bad data until the wait that throws.
  unsigned* fault_flag() const { return flags_.data<unsigned>() + kWorkStreams * kCounters; }

 private:
  class PinnedAllocator final : public Allocator {
   public:
    explicit PinnedAllocator(CudaApi& api) : api_(api) {}
    void* Allocate(size_t bytes) override { return api_.MallocPinned(bytes); }
    void Free(void* data, size_t /*bytes*/) noexcept override { api_.FreePinned(data); }

   private:
    CudaApi& api_;
  };
  class Group;
  class Replay;
  struct Call;
  // Each of the executor's streams has a twin, for SideBySide. Then come that of the sums, and the tracer's.
  static constexpr int kWorkStreams = 2 * kStreams;
  static constexpr int kSumStream = kWorkStreams;
  using Streams = std::array<Stream, kWorkStreams + 2>;
  using ScratchPools = std::deque<DeviceMemory::Pool>;  // By stream.

  void MakeCurrent() override;
  Streams CreateStreams();
  std::shared_ptr<ScratchPools> MakeScratchPools(bool are_for_captures);
  // Runs `queue` on the stream in use, and links its work to the innermost open event.
  void Queue(const Call& call, FunctionRef<void(Stream, uint32_t launch)> queue);
  // The follower's later work waits for what the leader has now.
  void Follow(int leader, int follower);
  // Pinned space that stays untouched until the next wait.
  char* Stage(size_t bytes);
  void QueueCopy(void* to, const void* from, size_t bytes, CopyDirection direction);
  void WaitForStreams();
  void WaitForSums();
  void ClearFlags();

  const std::unique_ptr<CudaApi> api_;
  const std::chrono::milliseconds longest_sum_;
  const Streams streams_;
  std::array<bool, kSumStream + 1> is_busy_{};
  int stream_ = 0;
  std::vector<CudaEvent> marks_;
  CudaEvent follow_event_;
  PinnedAllocator pinned_memory_;
  DeviceMemory memory_;
  DeviceMemory::Pool pool_;
  const std::shared_ptr<ScratchPools> scratch_;
  std::weak_ptr<ScratchPools> captured_scratch_;  // Replays never overlap, so they all share it.
  Memory flags_;
  Memory fault_;
  Memory staging_;
  size_t staged_bytes_ = 0;
  uint64_t host_contacts_ = 0;
  Precision precision_ = Precision::kFloat32;
  RecentPlans<GemmProblem, GemmPlan> gemm_plans_;
  RecentPlans<ConvProblem, ConvPlan> conv_plans_;
  std::weak_ptr<GpuCommunicator> summing_;  // That of the last sum.
  std::unique_ptr<Replay> capturing_;
  CudaTracer tracer_;
};

}  // namespace scull::core
