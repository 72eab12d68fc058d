#include "operators/activation/softmax_line.h"
#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/reductions.h"

namespace scull::core {
namespace softmax {
namespace {

enum { kOut, kOutGrad };

template <bool kIsLog>
struct Softmax {
  float* out;

  SCULL_HOST_DEVICE void operator()(const HeldLine<Stored<>>& line) const {
    const LineSoftmax softmax(line);
    line.ForEach([&](int64_t row, float x) { out[line.IndexOf(row)] = kIsLog ? softmax.LogOf(x) : softmax.Of(x); });
  }
};

// Over pairs of the output and its gradient.
template <bool kIsLog>
struct SoftmaxGradient {
  float* out;

  SCULL_HOST_DEVICE void operator()(const HeldLine<StoredPairs>& line) const {
    const float sum =
        line.Fold<Sum<float>>([](int64_t /*row*/, FloatPair at) { return kIsLog ? at.second : at.first * at.second; });
    line.ForEach([&](int64_t row, FloatPair at) {
      out[line.IndexOf(row)] = kIsLog ? at.second - expf(at.first) * sum : (at.second - sum) * at.first;
    });
  }
};

template <bool kIsLog>
void SoftmaxGpu(const KernelContext& ctx) {
  LaunchLines(GpuOf(ctx), ShapeOf(ctx.plan<Lines>()), Stored<>{ctx.Input(0)}, Softmax<kIsLog>{ctx.Output(0)});
}

template <bool kIsLog>
void SoftmaxGradientGpu(const KernelContext& ctx) {
  LaunchLines(GpuOf(ctx), ShapeOf(ctx.plan<Lines>()), StoredPairs{ctx.Input(kOut), ctx.Input(kOutGrad)},
              SoftmaxGradient<kIsLog>{ctx.Output(0)});
}

}  // namespace
}  // namespace softmax

void AddSoftmaxKernels(OpRegistry& registry) {
  using namespace softmax;
  AddGpuKernel(registry, {"softmax"}, {.run = SoftmaxGpu<false>});
  AddGpuKernel(registry, {"softmax_grad"}, {.run = SoftmaxGradientGpu<false>});
  AddGpuKernel(registry, {"log_softmax"}, {.run = SoftmaxGpu<true>});
  AddGpuKernel(registry, {"log_softmax_grad"}, {.run = SoftmaxGradientGpu<true>});
}

}  // namespace scull::core
