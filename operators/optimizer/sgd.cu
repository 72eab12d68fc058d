#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/launch.h"
#include "operators/optimizer/sgd.h"

namespace scull::core {
namespace {

using namespace sgd;

struct Descend {
  const float* rate;
  const float* param;
  const float* grad;
  float* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const { out[index] = param[index] - *rate * grad[index]; }
};

void SgdGpu(const KernelContext& ctx) {
  Launch(GpuOf(ctx), ctx.OutputShape(0).numel(),
         Descend{ctx.Input(kLearningRate), ctx.Input(kParam), ctx.Input(kGrad), ctx.Output(0)});
}

}  // namespace

void AddSgdKernel(OpRegistry& registry) { registry.AddKernel("sgd", OnGpu(SgdGpu)); }

}  // namespace scull::core
