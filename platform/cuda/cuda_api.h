// The one seam between scull and NVIDIA's libraries: the CUDA runtime, cuBLAS and CUPTI. Tests put a simulated
// device behind it, so everything above it runs without a GPU.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "platform/profiler/device_tracer.h"

namespace scull::core {

using Stream = void*;

enum class CopyDirection { kToDevice, kToHost, kOnDevice };

// A call of `body(index)` for each index below `count`.
struct KernelLaunch {
  const void* device_function;  // Takes the body by value, then the count.
  void (*call_on_host)(const void* body, int64_t index);
  const void* body;
  size_t body_bytes;
  int64_t count;
};

// cublasSgemm's arguments: C[m, n] = alpha * op(A)[m, k] * op(B)[k, n], all column-major.
struct SgemmCall {
  bool transpose_a;
  bool transpose_b;
  int m;
  int n;
  int k;
  float alpha;
  const float* a;
  int lda;
  const float* b;
  int ldb;
  float* c;
  int ldc;
};

// CUPTI's records. An activity and the link for its correlation id may come in either order, in different batches.
struct TraceRecords {
  struct Activity {
    profiler::DeviceActivity activity;  // Without its launch.
    uint32_t correlation;
  };
  struct Link {
    uint32_t correlation;
    uint32_t launch;
  };

  std::vector<Activity> activities;
  std::vector<Link> links;
  uint64_t dropped = 0;
};

// One GPU. Each method throws an Error if its call fails, but for those that free.
class CudaApi {
 public:
  virtual ~CudaApi() = default;

  virtual std::string DeviceName() const = 0;
  virtual void MakeCurrent() = 0;

  virtual void* Malloc(size_t bytes) = 0;
  virtual void Free(void* data) noexcept = 0;
  // Host memory that copies can use asynchronously, and that kernels can write.
  virtual void* MallocPinned(size_t bytes) = 0;
  virtual void FreePinned(void* data) noexcept = 0;

  virtual Stream CreateStream() = 0;
  virtual void DestroyStream(Stream stream) noexcept = 0;
  virtual void Synchronize(Stream stream) = 0;

  virtual void MemcpyAsync(void* to, const void* from, size_t bytes, CopyDirection direction, Stream stream) = 0;
  virtual void Launch(const KernelLaunch& launch, Stream stream) = 0;
  virtual void Sgemm(const SgemmCall& call, Stream stream) = 0;

  virtual void StartTracing() = 0;
  // With `stop`, also returns unfinished records, and ends the tracing.
  virtual TraceRecords FlushTracing(bool stop) = 0;
  // Work that the calling thread queues between these is linked to `launch`.
  virtual void PushLaunch(uint32_t launch) noexcept = 0;
  virtual void PopLaunch() noexcept = 0;
};

}  // namespace scull::core
