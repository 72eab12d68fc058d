#include <cmath>

#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/launch.h"
#include "operators/loss/pointwise.h"

namespace scull::core {
namespace pointwise {
namespace {

// The loss, or with `gradient` that of the prediction.
struct LogLoss {
  float epsilon;
  const float* predicted;
  const float* labels;
  const float* gradient;
  float* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const float yes = predicted[index] + epsilon;
    const float no = 1 - predicted[index] + epsilon;
    const float label = labels[index];
    out[index] = gradient != nullptr ? gradient[index] * ((1 - label) / no - label / yes)
                                     : -label * logf(yes) - (1 - label) * logf(no);
  }
};

template <bool kBackward>
void LogLossGpu(const KernelContext& ctx) {
  Launch(GpuOf(ctx), ctx.OutputShape(0).numel(),
         LogLoss{static_cast<float>(ctx.params<double>()), ctx.Input(kX), ctx.Input(kLabel),
                 kBackward ? ctx.Input(kLossGrad) : nullptr, ctx.Output(0)});
}

}  // namespace
}  // namespace pointwise

void AddLogLossKernels(OpRegistry& registry) {
  using namespace pointwise;
  AddGpuKernel(registry, {"log_loss"}, {.run = LogLossGpu<false>});
  AddGpuKernel(registry, {"log_loss_grad"}, {.run = LogLossGpu<true>});
}

}  // namespace scull::core
