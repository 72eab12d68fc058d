#include "platform/cuda/nvidia/nvidia_api.h"

#include <cuda_runtime_api.h>
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <array>
#include <unordered_set>
#include <utility>

#include "platform/cuda/nvidia/convolution.h"
#include "platform/cuda/nvidia/cupti.h"
#include "platform/cuda/nvidia/gemm.h"
#include "platform/cuda/nvidia/nccl.h"
#include "platform/cuda/nvidia/sort.h"
#include "platform/error.h"
#include "platform/text.h"

namespace scull::core {
namespace {

void Check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Clears it, if it is of a kind that can be.
  Fail("{} failed: {}; check the GPU with nvidia-smi", call, cudaGetErrorString(status));
}

cudaStream_t Native(Stream stream) { return static_cast<cudaStream_t>(stream); }

cudaEvent_t NativeEvent(CudaEvent event) { return static_cast<cudaEvent_t>(event); }

std::vector<GraphNode> NodesOf(cudaGraph_t graph) {
  size_t count = 0;
  Check(cudaGraphGetNodes(graph, nullptr, &count), "cudaGraphGetNodes");
  std::vector<cudaGraphNode_t> nodes(count);
  if (count > 0) Check(cudaGraphGetNodes(graph, nodes.data(), &count), "cudaGraphGetNodes");
  return {nodes.begin(), nodes.end()};
}

// CUDA 13 added the edges' data to these two calls.
std::vector<cudaGraphNode_t> LastCapturedOn(cudaStream_t stream) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  const cudaGraphNode_t* nodes = nullptr;
  size_t count = 0;
#if CUDART_VERSION >= 13000
  const cudaGraphEdgeData* edges = nullptr;
  Check(cudaStreamGetCaptureInfo(stream, &status, nullptr, nullptr, &nodes, &edges, &count),
        "cudaStreamGetCaptureInfo");
#else
  Check(cudaStreamGetCaptureInfo(stream, &status, nullptr, nullptr, &nodes, &count), "cudaStreamGetCaptureInfo");
#endif
  return {nodes, nodes + count};
}

std::vector<cudaGraphNode_t> PredecessorsOf(cudaGraphNode_t node) {
  size_t count = 0;
#if CUDART_VERSION >= 13000
  Check(cudaGraphNodeGetDependencies(node, nullptr, nullptr, &count), "cudaGraphNodeGetDependencies");
  std::vector<cudaGraphNode_t> nodes(count);
  std::vector<cudaGraphEdgeData> edges(count);
  if (count > 0) Check(cudaGraphNodeGetDependencies(node, nodes.data(), edges.data(), &count), "reading a capture");
#else
  Check(cudaGraphNodeGetDependencies(node, nullptr, &count), "cudaGraphNodeGetDependencies");
  std::vector<cudaGraphNode_t> nodes(count);
  if (count > 0) Check(cudaGraphNodeGetDependencies(node, nodes.data(), &count), "reading a capture");
#endif
  return nodes;
}

class NvidiaGraph final : public CudaGraph {
 public:
  explicit NvidiaGraph(cudaGraph_t graph) {
    cudaError_t status = cudaSuccess;
    ids_ = cupti::IdsOfNodes(NodesOf(graph), [&] { status = cudaGraphInstantiate(&executable_, graph, 0); });
    Check(status, "cudaGraphInstantiate");
  }
  ~NvidiaGraph() override { cudaGraphExecDestroy(executable_); }

  void Launch(Stream stream) override { Check(cudaGraphLaunch(executable_, Native(stream)), "cudaGraphLaunch"); }

  std::vector<uint64_t> TracedIds(GraphNode node) const override {
    std::vector<uint64_t> ids;
    for (auto [entry, end] = ids_.equal_range(node); entry != end; ++entry) ids.push_back(entry->second);
    return ids;
  }

 private:
  cudaGraphExec_t executable_ = nullptr;
  cupti::NodeIds ids_;
};

class NvidiaApi final : public CudaApi {
 public:
  explicit NvidiaApi(int ordinal) : ordinal_(ordinal) {
    const int count = CountNvidiaGpus();
    Require(ordinal < count, "this machine has {}; choose from gpu:0 to gpu:{}", Count(count, "GPU"), count - 1);
    MakeCurrent();
    cudaDeviceProp device{};
    Check(cudaGetDeviceProperties(&device, ordinal), "cudaGetDeviceProperties");
    properties_ = {fmt::format("gpu:{} ({})", ordinal, device.name), ordinal, device.totalGlobalMem,
                   device.multiProcessorCount};
  }

  const GpuProperties& properties() const override { return properties_; }
  void MakeCurrent() override { Check(cudaSetDevice(ordinal_), "cudaSetDevice"); }

  void* Malloc(size_t bytes) override {
    MakeCurrent();
    void* data = nullptr;
    const cudaError_t status = cudaMalloc(&data, bytes);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      throw OutOfMemory(fmt::format("out of memory on {}: {} more are needed; use a smaller batch", properties_.name,
                                    FormatBytes(static_cast<double>(bytes))));
    }
    Check(status, "cudaMalloc");
    return data;
  }
  // cudaFree waits for the work that may still use the memory. On a thread that is new to CUDA it would open GPU 0.
  void Free(void* data) noexcept override {
    cudaSetDevice(ordinal_);
    cudaFree(data);
  }

  void* MallocPinned(size_t bytes) override {
    void* data = nullptr;
    Check(cudaHostAlloc(&data, bytes, cudaHostAllocMapped), "cudaHostAlloc");
    return data;
  }
  void FreePinned(void* data) noexcept override { cudaFreeHost(data); }

  Stream CreateStream() override {
    cudaStream_t stream = nullptr;
    Check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
    return stream;
  }
  void DestroyStream(Stream stream) noexcept override {
    cudaStreamSynchronize(Native(stream));
    cudaStreamDestroy(Native(stream));
  }
  void Synchronize(Stream stream) override { Check(cudaStreamSynchronize(Native(stream)), "cudaStreamSynchronize"); }
  bool IsIdle(Stream stream) override {
    const cudaError_t status = cudaStreamQuery(Native(stream));
    if (status != cudaErrorNotReady) Check(status, "cudaStreamQuery");
    return status == cudaSuccess;
  }

  CudaEvent CreateEvent(bool is_timed) override {
    cudaEvent_t event = nullptr;
    Check(cudaEventCreateWithFlags(&event, is_timed ? cudaEventDefault : cudaEventDisableTiming), "cudaEventCreate");
    return event;
  }
  void DestroyEvent(CudaEvent event) noexcept override { cudaEventDestroy(NativeEvent(event)); }
  void RecordEvent(CudaEvent event, Stream stream) override {
    Check(cudaEventRecord(NativeEvent(event), Native(stream)), "cudaEventRecord");
  }
  void WaitForEvent(CudaEvent event, Stream stream) override {
    Check(cudaStreamWaitEvent(Native(stream), NativeEvent(event), 0), "cudaStreamWaitEvent");
  }
  std::optional<double> NanosecondsBetween(CudaEvent start, CudaEvent end) override {
    float milliseconds = 0;
    const cudaError_t status = cudaEventElapsedTime(&milliseconds, NativeEvent(start), NativeEvent(end));
    if (status == cudaErrorNotReady) return std::nullopt;
    Check(status, "cudaEventElapsedTime");
    return milliseconds * 1e6;
  }

  void MemcpyAsync(void* to, const void* from, size_t bytes, CopyDirection direction, Stream stream) override {
    constexpr std::array kKinds = {cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost};
    Check(cudaMemcpyAsync(to, from, bytes, kKinds[static_cast<size_t>(direction)], Native(stream)), "cudaMemcpyAsync");
  }

  void ClearAsync(void* data, size_t bytes, Stream stream) override {
    Check(cudaMemsetAsync(data, 0, bytes, Native(stream)), "cudaMemsetAsync");
  }

  void Launch(const KernelLaunch& launch, Stream stream) override {
    void* body = const_cast<void*>(launch.body);
    const cudaError_t status = cudaLaunchKernel(launch.device_function, static_cast<unsigned>(launch.blocks),
                                                kBlockThreads, &body, launch.shared_bytes, Native(stream));
    Require(status != cudaErrorNoKernelImageForDevice,
            "this build has no kernels for {}; build scull again with CMAKE_CUDA_ARCHITECTURES=native",
            properties_.name);
    Check(status, "cudaLaunchKernel");
  }

  std::unique_ptr<GemmPlan> PlanGemm(const GemmProblem& problem) override {
    if (!blas_) blas_ = OpenBlas();
    return blas_->Plan(problem);
  }

  std::unique_ptr<ConvPlan> PlanConv(const ConvProblem& problem) override {
    if (!cudnn_) cudnn_ = OpenCudnn();
    return cudnn_->Plan(problem);
  }

  size_t SortWorkspaceBytes(const PairSort& sort) override {
    size_t bytes = 0;
    Check(RadixSort(sort, nullptr, bytes, nullptr), "cub::DeviceRadixSort");
    return bytes;
  }
  void Sort(const PairSort& sort, std::span<std::byte> workspace, Stream stream) override {
    size_t bytes = workspace.size();
    Check(RadixSort(sort, workspace.data(), bytes, Native(stream)), "cub::DeviceRadixSort");
  }

  std::string NewCommunicatorId() override { return nccl::NewId(); }
  std::unique_ptr<GpuCommunicator> OpenCommunicator(const std::string& id, int index, int size) override {
    return nccl::Open(id, index, size);
  }

  // The relaxed mode lets this thread allocate meanwhile, and other threads do as they like.
  void BeginCapture(Stream stream) override {
    Check(cudaStreamBeginCapture(Native(stream), cudaStreamCaptureModeRelaxed), "cudaStreamBeginCapture");
    captured_.clear();
  }
  std::vector<GraphNode> NewCapturedNodes(Stream stream) override {
    std::vector<GraphNode> found;
    for (std::vector<cudaGraphNode_t> open = LastCapturedOn(Native(stream)); !open.empty();) {
      cudaGraphNode_t node = open.back();
      open.pop_back();
      if (!captured_.insert(node).second) continue;
      found.push_back(node);
      std::ranges::copy(PredecessorsOf(node), std::back_inserter(open));
    }
    return found;
  }
  std::unique_ptr<CudaGraph> EndCapture(Stream stream) override {
    cudaGraph_t graph = nullptr;
    Check(cudaStreamEndCapture(Native(stream), &graph), "cudaStreamEndCapture");
    const std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)> owned(graph, cudaGraphDestroy);
    return std::make_unique<NvidiaGraph>(graph);
  }

  void StartTracing() override { cupti::Start(ordinal_); }
  void PauseTracing(bool pauses) override { cupti::Pause(ordinal_, pauses); }
  TraceRecords FlushTracing(bool stop) override { return cupti::Flush(ordinal_, stop); }
  void PushLaunch(uint32_t launch) noexcept override { cupti::PushLaunch(launch); }
  void PopLaunch() noexcept override { cupti::PopLaunch(); }
  void PushRange(const char* name) noexcept override { nvtxRangePushA(name); }
  void PopRange() noexcept override { nvtxRangePop(); }

 private:
  const int ordinal_;
  GpuProperties properties_;
  std::unordered_set<cudaGraphNode_t> captured_;
  std::unique_ptr<Blas> blas_;
  std::unique_ptr<Cudnn> cudnn_;
};

}  // namespace

int CountNvidiaGpus() {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  Require(driver != 0, "no NVIDIA driver is installed; install one on a machine with a GPU");
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  Require(status != cudaErrorInsufficientDriver,
          "the driver is for CUDA {}.{} and this build needs {}; update the driver", driver / 1000, driver % 1000 / 10,
          CUDART_VERSION / 1000);
  Require(status != cudaErrorNoDevice, "the driver finds no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES");
  Check(status, "cudaGetDeviceCount");
  return count;
}

std::unique_ptr<CudaApi> OpenNvidiaGpu(int ordinal) { return std::make_unique<NvidiaApi>(ordinal); }

}  // namespace scull::core
