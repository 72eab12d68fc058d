#include "framework/ramp.h"
#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/launch.h"

namespace scull::core {
namespace {

struct ApplyRamp {
  Ramp ramp;
  const float* in;
  float* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const float line = ramp.slope * in[index] + ramp.offset;
    const float clamped = line < ramp.low ? ramp.low : line > ramp.high ? ramp.high : line;  // Lets a NaN through.
    out[index] = ramp.gated ? in[index] * clamped : clamped;
  }
};

struct ReluGrad {
  const float* y;
  const float* y_grad;
  float* x_grad;

  SCULL_HOST_DEVICE void operator()(int64_t index) const { x_grad[index] = y[index] > 0 ? y_grad[index] : 0; }
};

void RampGpu(const KernelContext& ctx) {
  Launch(GpuOf(ctx), ctx.OutputShape(0).numel(), ApplyRamp{ctx.params<Ramp>(), ctx.Input(0), ctx.Output(0)});
}

void ReluGradGpu(const KernelContext& ctx) {
  Launch(GpuOf(ctx), ctx.OutputShape(0).numel(), ReluGrad{ctx.Input(1), ctx.Input(0), ctx.Output(0)});
}

}  // namespace

void AddActivationKernels(OpRegistry& registry) {
  for (const char* type : {"relu", "relu6", "hard_sigmoid", "hard_swish"}) registry.AddKernel(type, OnGpu(RampGpu));
  registry.AddKernel("relu_grad", OnGpu(ReluGradGpu));
}

}  // namespace scull::core
