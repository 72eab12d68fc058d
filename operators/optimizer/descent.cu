#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/launch.h"
#include "operators/optimizer/optimizer.h"

namespace scull::core {
namespace {

using namespace optimizer;

constexpr int kVelocity = kFirstState;

struct SgdStep {
  Scalar rate;
  const float* param;
  const float* grad;
  float* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    out[index] = param[index] - rate.Read<float>() * grad[index];
  }
};

struct MomentumStep {
  Scalar rate;
  float mu;
  float l2_decay;
  bool nesterov;
  const float* param;
  const float* grad;
  const float* velocity;
  float* param_out;
  float* velocity_out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const float g = l2_decay != 0 ? grad[index] + l2_decay * param[index] : grad[index];
    const float v = velocity_out[index] = mu * velocity[index] + g;
    param_out[index] = param[index] - rate.Read<float>() * (nesterov ? mu * v + g : v);
  }
};

void SgdGpu(const KernelContext& ctx) {
  Launch(GpuOf(ctx), ctx.OutputShape(kParam).numel(),
         SgdStep{Scalar(ctx, kLearningRate), ctx.Input(kParam), ctx.Input(kGrad), ctx.Output(kParam)});
}

void MomentumGpu(const KernelContext& ctx) {
  const auto& rule = ctx.params<MomentumRule>();
  Launch(GpuOf(ctx), ctx.OutputShape(kParam).numel(),
         MomentumStep{Scalar(ctx, kLearningRate), static_cast<float>(rule.mu), static_cast<float>(rule.l2_decay),
                      rule.nesterov, ctx.Input(kParam), ctx.Input(kGrad), ctx.Input(kVelocity), ctx.Output(kParam),
                      ctx.Output(OutputFor(kVelocity))});
}

}  // namespace

void AddDescentKernels(OpRegistry& registry) {
  AddGpuKernel(registry, {"sgd"}, {.run = SgdGpu});
  AddGpuKernel(registry, {"momentum"}, {.run = MomentumGpu});
}

}  // namespace scull::core
