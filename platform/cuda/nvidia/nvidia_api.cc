#include "platform/cuda/nvidia/nvidia_api.h"

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "platform/arithmetic.h"
#include "platform/cuda/nvidia/convolution.h"
#include "platform/cuda/nvidia/cupti.h"
#include "platform/cuda/nvidia/nccl.h"
#include "platform/error.h"
#include "platform/text.h"

namespace scull::core {
namespace {

void Check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Clears it, if it is of a kind that can be.
  Fail("{} failed: {}; check the GPU with nvidia-smi", call, cudaGetErrorString(status));
}

void Check(cublasStatus_t status, const char* call) {
  if (status != CUBLAS_STATUS_SUCCESS)
    Fail("{} failed: {}; check the GPU with nvidia-smi", call, cublasGetStatusString(status));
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

// For one stream. With a workspace of its own, cuBLAS allocates nothing in a capture, and its results repeat.
class Blas {
 public:
  Blas(CudaApi& api, Stream stream) : api_(api), workspace_(api.Malloc(kWorkspaceBytes)) {
    Check(cublasCreate(&handle_), "cublasCreate");
    Check(cublasSetStream(handle_, Native(stream)), "cublasSetStream");  // First, as it resets the workspace.
    Check(cublasSetWorkspace(handle_, workspace_, kWorkspaceBytes), "cublasSetWorkspace");
  }
  ~Blas() {
    cublasDestroy(handle_);
    api_.Free(workspace_);
  }
  Blas(const Blas&) = delete;
  Blas& operator=(const Blas&) = delete;

  void Sgemm(const SgemmCall& call) {
    if (std::exchange(tf32_, call.tf32) != call.tf32) {  // The default mode computes in full float32.
      Check(cublasSetMathMode(handle_, tf32_ ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH), "cublasSetMathMode");
    }
    const float beta = 0;
    const cublasOperation_t op_a = call.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N;
    const cublasOperation_t op_b = call.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N;
    Check(call.batch == 1 ? cublasSgemm(handle_, op_a, op_b, call.m, call.n, call.k, &call.alpha, call.a, call.lda,
                                        call.b, call.ldb, &beta, call.c, call.ldc)
                          : cublasSgemmStridedBatched(handle_, op_a, op_b, call.m, call.n, call.k, &call.alpha, call.a,
                                                      call.lda, call.a_stride, call.b, call.ldb, call.b_stride, &beta,
                                                      call.c, call.ldc, int64_t{call.ldc} * call.n, call.batch),
          "cublasSgemm");
  }

 private:
  static constexpr size_t kWorkspaceBytes = size_t{32} << 20;  // What NVIDIA advises for Hopper, and enough before it.

  CudaApi& api_;
  void* const workspace_;
  cublasHandle_t handle_ = nullptr;
  bool tf32_ = false;
};

class NvidiaApi final : public CudaApi {
 public:
  explicit NvidiaApi(int ordinal) : ordinal_(ordinal) {
    const int count = CountNvidiaGpus();
    Require(ordinal < count, "this machine has {}; choose from gpu:0 to gpu:{}", Count(count, "GPU"), count - 1);
    MakeCurrent();
    cudaDeviceProp properties{};
    Check(cudaGetDeviceProperties(&properties, ordinal), "cudaGetDeviceProperties");
    name_ = fmt::format("gpu:{} ({})", ordinal, properties.name);
  }
  ~NvidiaApi() override { blas_.clear(); }

  std::string DeviceName() const override { return name_; }
  void MakeCurrent() override { Check(cudaSetDevice(ordinal_), "cudaSetDevice"); }

  void* Malloc(size_t bytes) override {
    MakeCurrent();
    void* data = nullptr;
    const cudaError_t status = cudaMalloc(&data, bytes);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      throw OutOfMemory(fmt::format("out of memory on {}: {} more are needed; use a smaller batch", name_,
                                    FormatBytes(static_cast<double>(bytes))));
    }
    Check(status, "cudaMalloc");
    return data;
  }
  // cudaFree waits for the work that may still use the memory.
  void Free(void* data) noexcept override { cudaFree(data); }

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
    constexpr std::array kKinds = {cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice};
    Check(cudaMemcpyAsync(to, from, bytes, kKinds[static_cast<size_t>(direction)], Native(stream)), "cudaMemcpyAsync");
  }

  void Launch(const KernelLaunch& launch, Stream stream) override {
    constexpr int64_t kBlockThreads = 256;
    constexpr int64_t kMostBlocks = 1 << 16;  // The kernel strides over the rest.
    const auto blocks = static_cast<unsigned>(std::min(CeilDiv(launch.count, kBlockThreads), kMostBlocks));
    int64_t count = launch.count;
    std::array<void*, 2> arguments = {const_cast<void*>(launch.body), &count};
    Check(cudaLaunchKernel(launch.device_function, blocks, kBlockThreads, arguments.data(), 0, Native(stream)),
          "cudaLaunchKernel");
  }

  void Sgemm(const SgemmCall& call, Stream stream) override {
    blas_.try_emplace(stream, *this, stream).first->second.Sgemm(call);
  }

  std::unique_ptr<ConvPlan> PlanConv(const ConvProblem& problem, Stream stream) override {
    if (!cudnn_) cudnn_ = OpenCudnn();
    return cudnn_->Plan(problem, stream);
  }

  std::string NewCommunicatorId() override { return nccl::NewId(); }
  std::unique_ptr<GpuCommunicator> OpenCommunicator(const std::string& id, int index, int size) override {
    return nccl::Open(id, index, size);
  }

  // The relaxed mode lets this thread allocate meanwhile, and other threads do as they like.
  void BeginCapture(Stream stream) override {
    Check(cudaStreamBeginCapture(Native(stream), cudaStreamCaptureModeRelaxed), "cudaStreamBeginCapture");
  }
  std::vector<GraphNode> CapturedNodes(Stream stream) override {
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    cudaGraph_t graph = nullptr;
    Check(cudaStreamGetCaptureInfo(Native(stream), &status, nullptr, &graph), "cudaStreamGetCaptureInfo");
    return NodesOf(graph);
  }
  std::unique_ptr<CudaGraph> EndCapture(Stream stream) override {
    cudaGraph_t graph = nullptr;
    Check(cudaStreamEndCapture(Native(stream), &graph), "cudaStreamEndCapture");
    const std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)> owned(graph, cudaGraphDestroy);
    return std::make_unique<NvidiaGraph>(graph);
  }

  void StartTracing() override { cupti::Start(); }
  TraceRecords FlushTracing(bool stop) override { return cupti::Flush(stop); }
  void PushLaunch(uint32_t launch) noexcept override { cupti::PushLaunch(launch); }
  void PopLaunch() noexcept override { cupti::PopLaunch(); }
  void PushRange(const char* name) noexcept override { nvtxRangePushA(name); }
  void PopRange() noexcept override { nvtxRangePop(); }

 private:
  const int ordinal_;
  std::string name_;
  std::map<Stream, Blas> blas_;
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
