#include "operators/activation/softmax.h"
#include "operators/cpu/lines.h"
#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/reductions.h"

namespace scull::core {
namespace {

enum { kOut, kOutGrad };

SCULL_HOST_DEVICE int64_t LineOf(const Lines& lines, int64_t index) {
  return index / lines.stride / lines.length * lines.stride + index % lines.stride;
}

struct Exponential {
  Lines lines;
  const float* x;
  const float* largest;

  SCULL_HOST_DEVICE float operator()(int64_t index) const {
    const float shifted = x[index] - largest[LineOf(lines, index)];
    return expf(shifted < kSoftmaxFloor ? float{kSoftmaxFloor} : shifted);
  }
};

struct SoftmaxShares {
  Exponential exponential;
  const float* sums;
  float* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    out[index] = exponential(index) / sums[LineOf(exponential.lines, index)];
  }
};

struct Weighted {
  const float* y;
  const float* gradient;

  SCULL_HOST_DEVICE float operator()(int64_t index) const { return y[index] * gradient[index]; }
};

struct SoftmaxGradient {
  Lines lines;
  Weighted terms;
  const float* sums;
  float* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    out[index] = (terms.gradient[index] - sums[LineOf(lines, index)]) * terms.y[index];
  }
};

Reduction::Stage Along(const Lines& lines) { return {lines.count / lines.stride, lines.length, lines.stride}; }

void SoftmaxGpu(const KernelContext& ctx) {
  const auto& lines = ctx.plan<Lines>();
  if (lines.count == 0) return;
  CudaDevice& gpu = GpuOf(ctx);
  const DeviceScratch<> largest(gpu, lines.count);
  const DeviceScratch<> sums(gpu, lines.count);
  const Exponential exponential{lines, ctx.Input(0), largest.data()};
  FoldMiddleAxis(gpu, Fold::kMax, Along(lines), 1, Stored{ctx.Input(0)}, largest.data());
  FoldMiddleAxis(gpu, Fold::kSum, Along(lines), 1, exponential, sums.data());
  Launch(gpu, lines.count * lines.length, SoftmaxShares{exponential, sums.data(), ctx.Output(0)});
}

void SoftmaxGradientGpu(const KernelContext& ctx) {
  const auto& lines = ctx.plan<Lines>();
  if (lines.count == 0) return;
  const DeviceScratch<> sums(GpuOf(ctx), lines.count);
  const Weighted terms{ctx.Input(kOut), ctx.Input(kOutGrad)};
  FoldMiddleAxis(GpuOf(ctx), Fold::kSum, Along(lines), 1, terms, sums.data());
  Launch(GpuOf(ctx), lines.count * lines.length, SoftmaxGradient{lines, terms, sums.data(), ctx.Output(0)});
}

}  // namespace

void AddSoftmaxKernels(OpRegistry& registry) {
  AddGpuKernel(registry, {"softmax"}, {.run = SoftmaxGpu});
  AddGpuKernel(registry, {"softmax_grad"}, {.run = SoftmaxGradientGpu});
}

}  // namespace scull::core
