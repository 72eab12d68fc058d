// The one seam between scull and NVIDIA's libraries: the CUDA runtime, cuBLAS, cuDNN, CUB, NCCL and CUPTI. Tests put a
// simulated device behind it, so everything above it runs without a GPU.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "platform/cuda/thread_block.h"
#include "platform/precision.h"
#include "platform/profiler/device_tracer.h"

namespace scull::core {

using Stream = void*;
using CudaEvent = void*;
using GraphNode = void*;

enum class CopyDirection { kToDevice, kToHost };

struct GpuProperties {
  std::string name;
  int ordinal;
  size_t memory_bytes;
  int multiprocessors;
  int64_t most_conv_elements = INT32_MAX;  // In one of cuDNN's tensors.
};

// A call of `body(block)` on each of the kBlockThreads threads of each block.
struct KernelLaunch {
  static constexpr size_t kMostBodyBytes = 32764;

  const void* device_function;  // Takes the body by value. Only nvcc gives this one,
  void (*call_on_host)(const void* body, const ThreadBlock& block);  // and only other compilers this.
  const void* body;
  size_t body_bytes;
  int64_t blocks;
  size_t shared_bytes;
  bool cooperates;  // Whether a block's threads wait for each other.
};

// D[m, n] = alpha * op(A)[m, k] * op(B)[k, n] + C + bias[m], as cuBLAS has it: all column-major, without gaps.
struct GemmProblem {
  bool transpose_a;
  bool transpose_b;
  int m;
  int n;
  int k;
  int batch = 1;
  int64_t a_stride = 0;  // From one matrix to the next. Those of C and D lie back to back.
  int64_t b_stride = 0;
  bool has_c = false;
  bool has_bias = false;
  Precision precision = Precision::kFloat32;  // With kBfloat16, that is the type of A and B.
  int alignment = 0;                          // In bytes, of every tensor.

  auto operator<=>(const GemmProblem&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm.
};

struct GemmOperands {
  float alpha;
  const void* a;
  const void* b;
  const float* c;  // May be D itself.
  const float* bias;
  float* d;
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
  bool accumulates = false;  // Whether the result is added to what is there.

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
template <typename Operands>
class LibraryPlan {
 public:
  virtual ~LibraryPlan() = default;
  virtual size_t workspace_bytes() const = 0;
  virtual void Run(const Operands& operands, void* workspace, Stream stream) const = 0;
};

using GemmPlan = LibraryPlan<GemmOperands>;
using ConvPlan = LibraryPlan<ConvTensors>;

// A stable sort of pairs, by the low bits of their keys.
struct PairSort {
  int count;
  int key_bits;
  const uint64_t* keys;
  const uint32_t* values;
  uint64_t* sorted_keys;
  uint32_t* sorted_values;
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
  // Throws if a sum that was queued has failed, as when another member has gone.
  virtual void CheckSums() = 0;
  // Ends the sums that are under way, so that their stream goes on. No more can be begun.
  virtual void Abort() noexcept = 0;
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

  virtual const GpuProperties& properties() const = 0;
  virtual void MakeCurrent() = 0;

  virtual void* Malloc(size_t bytes) = 0;
  virtual void Free(void* data) noexcept = 0;
  // Host memory that copies can use asynchronously, and that kernels can write.
  virtual void* MallocPinned(size_t bytes) = 0;
  virtual void FreePinned(void* data) noexcept = 0;

  virtual Stream CreateStream() = 0;
  virtual void DestroyStream(Stream stream) noexcept = 0;
  virtual void Synchronize(Stream stream) = 0;
  virtual bool IsIdle(Stream stream) = 0;

  virtual CudaEvent CreateEvent(bool is_timed) = 0;
  virtual void DestroyEvent(CudaEvent event) noexcept = 0;
  virtual void RecordEvent(CudaEvent event, Stream stream) = 0;
  // For the event's last recording before this call.
  virtual void WaitForEvent(CudaEvent event, Stream stream) = 0;
  // Nothing until both timed events have been reached.
  virtual std::optional<double> NanosecondsBetween(CudaEvent start, CudaEvent end) = 0;

  virtual void MemcpyAsync(void* to, const void* from, size_t bytes, CopyDirection direction, Stream stream) = 0;
  virtual void ClearAsync(void* data, size_t bytes, Stream stream) = 0;
  virtual void Launch(const KernelLaunch& launch, Stream stream) = 0;
  virtual std::unique_ptr<GemmPlan> PlanGemm(const GemmProblem& problem) = 0;
  virtual std::unique_ptr<ConvPlan> PlanConv(const ConvProblem& problem) = 0;
  virtual size_t SortWorkspaceBytes(const PairSort& sort) = 0;
  virtual void Sort(const PairSort& sort, std::span<std::byte> workspace, Stream stream) = 0;

  virtual std::string NewCommunicatorId() = 0;
  virtual std::unique_ptr<GpuCommunicator> OpenCommunicator(const std::string& id, int index, int size) = 0;

  // Another stream joins a capture by waiting for one of its events, and `stream` must wait for it in turn.
  virtual void BeginCapture(Stream stream) = 0;
  // Those that the stream's next work would follow, and that no earlier call has returned.
  virtual std::vector<GraphNode> NewCapturedNodes(Stream stream) = 0;
  // The capture is over even if this throws.
  virtual std::unique_ptr<CudaGraph> EndCapture(Stream stream) = 0;

  virtual void StartTracing() = 0;
  // Work that is queued during a pause leaves no record, and costs nothing extra.
  virtual void PauseTracing(bool pauses) = 0;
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
