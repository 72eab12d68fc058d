#include "platform/cuda/nvidia/nvidia_api.h"

#include <cublas_v2.h>
#include <cuda_runtime_api.h>

#include <algorithm>
#include <array>

#include "platform/arithmetic.h"
#include "platform/cuda/nvidia/cupti.h"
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

void RequireGpu(int ordinal) {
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
  Require(ordinal < count, "this machine has {}; choose from gpu:0 to gpu:{}", Count(count, "GPU"), count - 1);
}

cudaStream_t Native(Stream stream) { return static_cast<cudaStream_t>(stream); }

class NvidiaApi final : public CudaApi {
 public:
  explicit NvidiaApi(int ordinal) : ordinal_(ordinal) {
    RequireGpu(ordinal);
    MakeCurrent();
    cudaDeviceProp properties{};
    Check(cudaGetDeviceProperties(&properties, ordinal), "cudaGetDeviceProperties");
    name_ = fmt::format("gpu:{} ({})", ordinal, properties.name);
    Check(cublasCreate(&blas_), "cublasCreate");  // Its default mode computes in full float32, not TF32.
  }
  ~NvidiaApi() override { cublasDestroy(blas_); }

  std::string DeviceName() const override { return name_; }
  void MakeCurrent() override { Check(cudaSetDevice(ordinal_), "cudaSetDevice"); }

  void* Malloc(size_t bytes) override {
    MakeCurrent();
    void* data = nullptr;
    const cudaError_t status = cudaMalloc(&data, bytes);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      Fail("out of memory on {}: {} more are needed; use a smaller batch", name_,
           FormatBytes(static_cast<double>(bytes)));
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
    if (stream != blas_stream_) Check(cublasSetStream(blas_, Native(stream)), "cublasSetStream");
    blas_stream_ = stream;
    const float beta = 0;
    Check(cublasSgemm(blas_, call.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N, call.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N,
                      call.m, call.n, call.k, &call.alpha, call.a, call.lda, call.b, call.ldb, &beta, call.c, call.ldc),
          "cublasSgemm");
  }

  void StartTracing() override { cupti::Start(); }
  TraceRecords FlushTracing(bool stop) override { return cupti::Flush(stop); }
  void PushLaunch(uint32_t launch) noexcept override { cupti::PushLaunch(launch); }
  void PopLaunch() noexcept override { cupti::PopLaunch(); }

 private:
  const int ordinal_;
  std::string name_;
  cublasHandle_t blas_ = nullptr;
  Stream blas_stream_ = nullptr;
};

}  // namespace

std::unique_ptr<CudaApi> OpenNvidiaGpu(int ordinal) { return std::make_unique<NvidiaApi>(ordinal); }

}  // namespace scull::core
