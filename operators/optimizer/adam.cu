#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/launch.h"
#include "operators/optimizer/adam.h"

namespace scull::core {
namespace {

using namespace adam;

struct AdamStep {
  Scalars scalars;
  const float* grad;
  const float* param;
  const float* moment1;
  const float* moment2;
  float* param_out;
  float* moment1_out;
  float* moment2_out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const Coefficients<float> step = scalars.Read<float>();
    const float g = grad[index];
    const float m1 = moment1_out[index] = step.beta1 * moment1[index] + (1 - step.beta1) * g;
    const float m2 = moment2_out[index] = step.beta2 * moment2[index] + (1 - step.beta2) * g * g;
    param_out[index] = param[index] - step.rate * (m1 / (sqrtf(m2) + step.epsilon));
  }
};

// A launch of its own, since every thread of the step reads the powers.
struct AdvancePowers {
  Scalars scalars;

  SCULL_HOST_DEVICE void operator()(int64_t /*index*/) const { scalars.AdvancePowers(); }
};

void AdamGpu(const KernelContext& ctx) {
  const Scalars scalars(ctx);
  Launch(GpuOf(ctx), ctx.OutputShape(kParam).numel(),
         AdamStep{scalars, ctx.Input(kGrad), ctx.Input(kParam), ctx.Input(kMoment1), ctx.Input(kMoment2),
                  ctx.Output(kParam), ctx.Output(OutputFor(kMoment1)), ctx.Output(OutputFor(kMoment2))});
  Launch(GpuOf(ctx), 1, AdvancePowers{scalars});
}

bool IsPlain(const OpContext& ctx) { return !ctx.HasInput(kMoment2Max) && !ctx.HasInput(kSkipUpdate); }

}  // namespace

void AddAdamKernel(OpRegistry& registry) { AddGpuKernel(registry, {"adam"}, {.run = AdamGpu, .accepts = IsPlain}); }

}  // namespace scull::core
