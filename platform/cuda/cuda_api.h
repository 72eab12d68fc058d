// The one seam between scull and NVIDIA's libraries: the CUDA runtime, cuBLAS, cuDNN, NCCL and CUPTI. Tests put a
// simulated device behind it, so everything above it runs without a GPU.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "platform/profiler/device_tracer.h"

namespace scull::core {

using Stream = void*;
using CudaEvent = void*;
using GraphNode = void*;

enum class CopyDirection { kToDevice, kToHost, kOnDevice };

// A call of `body(index)` for each index below `count`.
struct KernelLaunch {
  const void* device_function;  // Takes the body by value, then the count.
  void (*call_on_host)(const void* body, int64_t index);
  const void* body;
  size_t body_bytes;
  int64_t count;
};

// cublasSgemmStridedBatched's arguments: C[m, n] = alpha * op(A)[m, k] * op(B)[k, n], all column-major.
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
  int batch = 1;
  int64_t a_stride = 0;  // From one matrix to the next. Those of C lie back to back.
  int64_t b_stride = 0;
  bool tf32 = false;
};

// A cross-correlation as cuDNN has it: X [N, H, W, C] with W [K, R, S, C / groups] gives Y [N, P, Q, K]. The padding is
// the same on both sides, and P and Q follow from the rest.
struct ConvProblem {
  enum Result { kY, kX, kW };  // For the last two, Y holds a gradient and so does the result.
  using Pair = std::array<int, 2>;

  Result result;
  int batch;
  int channels;
  int filters;
  int groups;
  Pair image;
  Pair window;
  Pair padding;
  Pair stride;
  Pair dilation;
  bool tf32 = false;

  int OutputSize(int axis) const {
    return (image[axis] + 2 * padding[axis] - dilation[axis] * (window[axis] - 1) - 1) / stride[axis] + 1;
  }
  auto operator<=>(const ConvProblem&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm.
};

// Only the problem's result is written.
struct ConvTensors {
  float* x;
  float* w;
  float* y;
};

// A problem's descriptors, with an algorithm that gives the same bits every time.
class ConvPlan {
 public:
  virtual ~ConvPlan() = default;
  virtual size_t workspace_bytes() const = 0;
  virtual void Run(const ConvTensors& tensors, void* workspace, Stream stream) const = 0;
};

// An instantiated CUDA graph.
class CudaGraph {
 public:
  virtual ~CudaGraph() = default;
  virtual void Launch(Stream stream) = 0;
  // The ids by which trace records name a captured node. None unless tracing was on through the capture.
  virtual std::vector<uint64_t> TracedIds(GraphNode node) const = 0;
};

// An NCCL communicator.
class GpuCommunicator {
 public:
  virtual ~GpuCommunicator() = default;
  virtual void AllReduce(float* data, size_t count, Stream stream) = 0;
};

// CUPTI's records. An activity and the link for its correlation id may come in either order, in different batches.
struct TraceRecords {
  struct Activity {
    profiler::DeviceActivity activity;  // Without its launch.
    uint32_t correlation;               // All the work of one launch of a graph has the same.
    uint64_t graph_node = 0;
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

  virtual CudaEvent CreateEvent(bool is_timed) = 0;
  virtual void DestroyEvent(CudaEvent event) noexcept = 0;
  virtual void RecordEvent(CudaEvent event, Stream stream) = 0;
  // For the event's last recording before this call.
  virtual void WaitForEvent(CudaEvent event, Stream stream) = 0;
  // Nothing until both timed events have been reached.
  virtual std::optional<double> NanosecondsBetween(CudaEvent start, CudaEvent end) = 0;

  virtual void MemcpyAsync(void* to, const void* from, size_t bytes, CopyDirection direction, Stream stream) = 0;
  virtual void Launch(const KernelLaunch& launch, Stream stream) = 0;
  virtual void Sgemm(const SgemmCall& call, Stream stream) = 0;
  virtual std::unique_ptr<ConvPlan> PlanConv(const ConvProblem& problem, Stream stream) = 0;

  virtual std::string NewCommunicatorId() = 0;
  virtual std::unique_ptr<GpuCommunicator> OpenCommunicator(const std::string& id, int index, int size) = 0;

  // Another stream joins a capture by waiting for one of its events, and `stream` must wait for it in turn.
  virtual void BeginCapture(Stream stream) = 0;
  // All so far, in any order.
  virtual std::vector<GraphNode> CapturedNodes(Stream stream) = 0;
  // The capture is over even if this throws.
  virtual std::unique_ptr<CudaGraph> EndCapture(Stream stream) = 0;

  virtual void StartTracing() = 0;
  // With `stop`, also returns unfinished records, and ends the tracing.
  virtual TraceRecords FlushTracing(bool stop) = 0;
  // Work that the calling thread queues between these is linked to `launch`.
  virtual void PushLaunch(uint32_t launch) noexcept = 0;
  virtual void PopLaunch() noexcept = 0;
  // NVTX's, which cost next to nothing without a tool that listens.
  virtual void PushRange(const char* name) noexcept = 0;
  virtual void PopRange() noexcept = 0;
};

}  // namespace scull::core
