#pragma once

#include <memory>

#include "platform/caching_allocator.h"
#include "platform/cuda/cuda_api.h"
#include "platform/cuda/cuda_tracer.h"
#include "platform/device.h"

namespace scull::core {

// A GPU with one stream of its own. Everything that it queues is tagged for the profiler.
class CudaDevice final : public Device {
 public:
  explicit CudaDevice(std::unique_ptr<CudaApi> api);
  ~CudaDevice() override;

  std::string Name() const override { return api_->DeviceName(); }
  Allocator& allocator() override { return cache_; }
  void Upload(void* device, const void* host, size_t bytes) override;
  void Download(void* host, const void* device, size_t bytes) override;
  void Synchronize() override;

  void Copy(void* to, const void* from, size_t bytes);
  void Launch(const KernelLaunch& launch);
  void Sgemm(const SgemmCall& call);

  // A kernel cannot throw. One that meets bad data stores here a pointer to a host string that lives for ever, and the
  // next wait throws that.
  const char** fault() const { return fault_.data<const char*>(); }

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
  class Tagged;

  void MakeCurrent() override { api_->MakeCurrent(); }
  // Pinned space that stays untouched until the next wait.
  char* Stage(size_t bytes);
  void QueueCopy(void* to, const void* from, size_t bytes, CopyDirection direction);

  const std::unique_ptr<CudaApi> api_;
  Stream stream_;
  RawAllocator device_memory_;
  RawAllocator pinned_memory_;
  CachingAllocator cache_;
  Memory fault_;
  Memory staging_;
  size_t staged_bytes_ = 0;
  CudaTracer tracer_;
};

}  // namespace scull::core
