#include "platform/cuda/nvidia/convolution.h"

#include "platform/cuda/nvidia/shared_library.h"

#if defined(SCULL_HAS_CUDNN)
#include <cudnn.h>

#include <algorithm>

namespace scull::core {
namespace {

constexpr size_t kMostWorkspaceBytes = size_t{512} << 20;
constexpr int kCandidates = 16;

struct Functions {
  SharedLibrary library{fmt::format("libcudnn.so.{}", CUDNN_MAJOR)};
  SCULL_LIBRARY_FUNCTION(cudnnGetErrorString);
  SCULL_LIBRARY_FUNCTION(cudnnCreate);
  SCULL_LIBRARY_FUNCTION(cudnnDestroy);
  SCULL_LIBRARY_FUNCTION(cudnnSetStream);
  SCULL_LIBRARY_FUNCTION(cudnnCreateTensorDescriptor);
  SCULL_LIBRARY_FUNCTION(cudnnSetTensor4dDescriptor);
  SCULL_LIBRARY_FUNCTION(cudnnDestroyTensorDescriptor);
  SCULL_LIBRARY_FUNCTION(cudnnCreateFilterDescriptor);
  SCULL_LIBRARY_FUNCTION(cudnnSetFilter4dDescriptor);
  SCULL_LIBRARY_FUNCTION(cudnnDestroyFilterDescriptor);
  SCULL_LIBRARY_FUNCTION(cudnnCreateConvolutionDescriptor);
  SCULL_LIBRARY_FUNCTION(cudnnSetConvolution2dDescriptor);
  SCULL_LIBRARY_FUNCTION(cudnnSetConvolutionGroupCount);
  SCULL_LIBRARY_FUNCTION(cudnnSetConvolutionMathType);
  SCULL_LIBRARY_FUNCTION(cudnnDestroyConvolutionDescriptor);
  SCULL_LIBRARY_FUNCTION(cudnnGetConvolutionForwardAlgorithm_v7);
  SCULL_LIBRARY_FUNCTION(cudnnGetConvolutionBackwardDataAlgorithm_v7);
  SCULL_LIBRARY_FUNCTION(cudnnGetConvolutionBackwardFilterAlgorithm_v7);
  SCULL_LIBRARY_FUNCTION(cudnnGetConvolutionForwardWorkspaceSize);
  SCULL_LIBRARY_FUNCTION(cudnnGetConvolutionBackwardDataWorkspaceSize);
  SCULL_LIBRARY_FUNCTION(cudnnGetConvolutionBackwardFilterWorkspaceSize);
  SCULL_LIBRARY_FUNCTION(cudnnConvolutionForward);
  SCULL_LIBRARY_FUNCTION(cudnnConvolutionBackwardData);
  SCULL_LIBRARY_FUNCTION(cudnnConvolutionBackwardFilter);
};

const Functions& Api() {
  static const auto* const functions = new Functions;
  return *functions;
}

void Check(cudnnStatus_t status, const char* doing) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  Fail("cuDNN failed in {}: {}; check the GPU with nvidia-smi, or use --device=cpu", doing,
       Api().cudnnGetErrorString(status));
}

template <typename Struct>
using Owned = std::unique_ptr<Struct, cudnnStatus_t (*)(Struct*)>;

template <typename Struct>
Owned<Struct> Create(cudnnStatus_t (*create)(Struct**), cudnnStatus_t (*destroy)(Struct*)) {
  Struct* made = nullptr;
  Check(create(&made), "creating a handle or descriptor");
  return {made, destroy};
}

class CudnnPlan final : public ConvPlan {
 public:
  CudnnPlan(cudnnHandle_t handle, const ConvProblem& problem) : handle_(handle), problem_(problem) {
    Describe();
    const Functions& api = Api();
    if (problem.result == ConvProblem::kY) {
      Choose(api.cudnnGetConvolutionForwardAlgorithm_v7, api.cudnnGetConvolutionForwardWorkspaceSize, handle, x_.get(),
             w_.get(), y_.get());
    } else if (problem.result == ConvProblem::kX) {
      Choose(api.cudnnGetConvolutionBackwardDataAlgorithm_v7, api.cudnnGetConvolutionBackwardDataWorkspaceSize, handle,
             w_.get(), y_.get(), x_.get());
    } else {
      Choose(api.cudnnGetConvolutionBackwardFilterAlgorithm_v7, api.cudnnGetConvolutionBackwardFilterWorkspaceSize,
             handle, x_.get(), y_.get(), w_.get());
    }
  }

  size_t workspace_bytes() const override { return workspace_bytes_; }

  void Run(const ConvTensors& tensors, void* workspace, Stream stream) const override {
    constexpr float kOne = 1;
    const float beta = problem_.accumulates ? 1 : 0;
    Check(Api().cudnnSetStream(handle_, static_cast<cudaStream_t>(stream)), "cudnnSetStream");
    const auto& [x, w, y] = tensors;
    if (problem_.result == ConvProblem::kY) {
      Check(Api().cudnnConvolutionForward(handle_, &kOne, x_.get(), x, w_.get(), w, conv_.get(),
                                          static_cast<cudnnConvolutionFwdAlgo_t>(algorithm_), workspace,
                                          workspace_bytes_, &beta, y_.get(), y),
            "cudnnConvolutionForward");
    } else if (problem_.result == ConvProblem::kX) {
      Check(Api().cudnnConvolutionBackwardData(handle_, &kOne, w_.get(), w, y_.get(), y, conv_.get(),
                                               static_cast<cudnnConvolutionBwdDataAlgo_t>(algorithm_), workspace,
                                               workspace_bytes_, &beta, x_.get(), x),
            "cudnnConvolutionBackwardData");
    } else {
      Check(Api().cudnnConvolutionBackwardFilter(handle_, &kOne, x_.get(), x, y_.get(), y, conv_.get(),
                                                 static_cast<cudnnConvolutionBwdFilterAlgo_t>(algorithm_), workspace,
                                                 workspace_bytes_, &beta, w_.get(), w),
            "cudnnConvolutionBackwardFilter");
    }
  }

 private:
  // Sizes go in the order N, C, H, W whatever the layout.
  void Describe() const {
    const Functions& api = Api();
    const ConvProblem& p = problem_;
    Check(api.cudnnSetTensor4dDescriptor(x_.get(), CUDNN_TENSOR_NHWC, CUDNN_DATA_FLOAT, p.batch, p.channels, p.image[0],
                                         p.image[1]),
          "describing the input");
    Check(api.cudnnSetTensor4dDescriptor(y_.get(), CUDNN_TENSOR_NHWC, CUDNN_DATA_FLOAT, p.batch, p.filters,
                                         p.OutputSize(0), p.OutputSize(1)),
          "describing the output");
    Check(api.cudnnSetFilter4dDescriptor(w_.get(), CUDNN_DATA_FLOAT, CUDNN_TENSOR_NHWC, p.filters,
                                         p.channels / p.groups, p.window[0], p.window[1]),
          "describing the filter");
    Check(api.cudnnSetConvolution2dDescriptor(conv_.get(), p.padding[0], p.padding[1], p.stride[0], p.stride[1],
                                              p.dilation[0], p.dilation[1], CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT),
          "describing the convolution");
    Check(api.cudnnSetConvolutionGroupCount(conv_.get(), p.groups), "cudnnSetConvolutionGroupCount");
    // cuDNN's default allows TF32.
    SetMath(p.tf32 ? CUDNN_DEFAULT_MATH : CUDNN_FMA_MATH);
  }

  void SetMath(cudnnMathType_t math) const {
    Check(Api().cudnnSetConvolutionMathType(conv_.get(), math), "cudnnSetConvolutionMathType");
  }

  // By cuDNN's heuristics. Timing the candidates would take up to a second for each new shape, and vary the results.
  template <typename A, typename B, typename Out, typename Candidate, typename Size>
  void Choose(cudnnStatus_t (*rank)(cudnnHandle_t, A, B, cudnnConvolutionDescriptor_t, Out, int, int*, Candidate*),
              Size size_of, cudnnHandle_t handle, A a, B b, Out out) {
    std::array<Candidate, kCandidates> candidates{};
    int count = 0;
    Check(rank(handle, a, b, conv_.get(), out, kCandidates, &count, candidates.data()), "ranking the algorithms");
    const auto ranked = std::span(candidates).first(count);
    // An algorithm is ranked once for each kind of arithmetic, and its place holds for that kind alone.
    const auto is_ours = [&](const Candidate& candidate) {
      return problem_.tf32 || candidate.mathType != CUDNN_TENSOR_OP_MATH;
    };
    std::ranges::stable_partition(ranked, is_ours);
    for (const Candidate& candidate : ranked) {
      if (candidate.status != CUDNN_STATUS_SUCCESS || candidate.determinism != CUDNN_DETERMINISTIC) continue;
      if (problem_.tf32 && candidate.mathType != CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION) SetMath(candidate.mathType);
      if (size_of(handle, a, b, conv_.get(), out, candidate.algo, &workspace_bytes_) != CUDNN_STATUS_SUCCESS) continue;
      algorithm_ = candidate.algo;
      if (workspace_bytes_ <= kMostWorkspaceBytes) return;
    }
    Fail("cuDNN has no algorithm for this convolution whose results repeat; use a smaller batch, or --device=cpu");
  }

  cudnnHandle_t handle_;
  const ConvProblem problem_;
  const Owned<cudnnTensorStruct> x_ = Create(Api().cudnnCreateTensorDescriptor, Api().cudnnDestroyTensorDescriptor);
  const Owned<cudnnTensorStruct> y_ = Create(Api().cudnnCreateTensorDescriptor, Api().cudnnDestroyTensorDescriptor);
  const Owned<cudnnFilterStruct> w_ = Create(Api().cudnnCreateFilterDescriptor, Api().cudnnDestroyFilterDescriptor);
  const Owned<cudnnConvolutionStruct> conv_ =
      Create(Api().cudnnCreateConvolutionDescriptor, Api().cudnnDestroyConvolutionDescriptor);
  int algorithm_ = 0;
  size_t workspace_bytes_ = 0;
};

class Handle final : public Cudnn {
 public:
  std::unique_ptr<ConvPlan> Plan(const ConvProblem& problem) override {
    return std::make_unique<CudnnPlan>(handle_.get(), problem);
  }

 private:
  const Owned<cudnnContext> handle_ = Create(Api().cudnnCreate, Api().cudnnDestroy);
};

}  // namespace

std::unique_ptr<Cudnn> OpenCudnn() { return std::make_unique<Handle>(); }

}  // namespace scull::core
#else
std::unique_ptr<scull::core::Cudnn> scull::core::OpenCudnn() {
  Fail("this build has no cuDNN, which convolutions need; install it and build scull again, or use --device=cpu");
}
#endif
