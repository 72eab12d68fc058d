#pragma once

#include <list>
#include <map>
#include <memory>

#include "platform/caching_allocator.h"
#include "platform/cuda/cuda_api.h"
#include "platform/cuda/cuda_tracer.h"
#include "platform/cuda/device_fault.h"
#include "platform/device.h"
#include "platform/function_ref.h"

namespace scull::core {

// A GPU with streams of its own. Everything that it queues is tagged for the profiler.
class CudaDevice final : public Device {
 public:
  static constexpr size_t kMostConvPlans = 1024;

  explicit CudaDevice(std::unique_ptr<CudaApi> api);
  ~CudaDevice() override;

  std::string Name() const override { return api_->DeviceName(); }
  Allocator& allocator() override { return cache_; }
  void Upload(void* device, const void* host, size_t bytes) override;
  void Download(void* host, const void* device, size_t bytes) override;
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

  std::string NewGroupId() override { return api_->NewCommunicatorId(); }
  std::unique_ptr<DeviceGroup> JoinGroup(const std::string& id, int index, int size) override;

  void AllowTf32(bool allows) override { tf32_ = allows; }
  void BeginRange(const char* name) noexcept override { api_->PushRange(name); }
  void EndRange() noexcept override { api_->PopRange(); }

  void Copy(void* to, const void* from, size_t bytes);
  void Launch(const KernelLaunch& launch);
  void Sgemm(SgemmCall call);
  void Convolve(ConvProblem problem, const ConvTensors& tensors);

  // Memory for work on the stream in use, which may be freed as soon as that has been queued.
  Memory Scratch(size_t bytes);

  Complaint ComplaintOf(const char* format) const { return {fault_.data<DeviceFault>(), format}; }

 private:
  class RawAllocator final : public Allocator {
   public:
    RawAllocator(CudaApi& api, bool pinned) : api_(api), pinned_(pinned) {}
    void* Allocate(size_t bytes) override { return pinned_ ? api_.MallocPinned(bytes) : api_.Malloc(bytes); }
    void Free(void* data, size_t /*bytes*/) noexcept override { pinned_ ? api_.FreePinned(data) : api_.Free(data); }

   private:
    CudaApi& api_;
    bool pinned_;
  };
  class Group;
  class Replay;
  struct Call;
  static constexpr int kSumStream = kStreams;
  using ScratchPools = std::array<std::unique_ptr<CachingAllocator>, kStreams>;
  using ConvPlans = std::list<std::pair<ConvProblem, std::unique_ptr<ConvPlan>>>;

  void MakeCurrent() override { api_->MakeCurrent(); }
  ScratchPools MakeScratchPools(size_t limit_bytes);
  // Runs `queue` on the stream in use, and links its work to the innermost open event.
  void Queue(const Call& call, FunctionRef<void(Stream, uint32_t launch)> queue);
  // Pinned space that stays untouched until the next wait.
  char* Stage(size_t bytes);
  void QueueCopy(void* to, const void* from, size_t bytes, CopyDirection direction);
  void WaitForStreams();
  const ConvPlan& PlanFor(const ConvProblem& problem);

  const std::unique_ptr<CudaApi> api_;
  std::array<Stream, kStreams + 2> streams_{};  // The last two are for sums, and the tracer's.
  std::array<bool, kStreams + 1> is_busy_{};
  int stream_ = 0;
  std::vector<CudaEvent> marks_;
  RawAllocator device_memory_;
  RawAllocator pinned_memory_;
  CachingAllocator cache_;
  ScratchPools scratch_;
  Memory fault_;
  Memory staging_;
  size_t staged_bytes_ = 0;
  uint64_t host_contacts_ = 0;
  bool tf32_ = false;
  ConvPlans conv_plans_;  // The most recently used first.
  std::map<ConvProblem, ConvPlans::iterator> conv_plan_of_;
  std::unique_ptr<Replay> capturing_;
  CudaTracer tracer_;
};

}  // namespace scull::core
