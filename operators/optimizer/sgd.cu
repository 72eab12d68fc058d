#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/launch.h"
#include "operators/optimizer/optimizer.h"

namespace scull::core {
namespace {

using namespace optimizer;

struct Descend {
  Scalar rate;
  const float* param;
  const float* grad;
  float* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    out[index] = param[index] - rate.Read<float>() * grad[index];
  }
};

void SgdGpu(const KernelContext& ctx) {
  Require(!HasSparseGradient(ctx), "the GPU's kernel takes no sparse gradient; run with --device=cpu");
  Launch(GpuOf(ctx), ctx.OutputShape(0).numel(),
         Descend{Scalar(ctx, kLearningRate), ctx.Input(kParam), ctx.Input(kGrad), ctx.Output(0)});
}

}  // namespace

void AddSgdKernel(OpRegistry& registry) { registry.AddKernel("sgd", OnGpu(SgdGpu)); }

}  // namespace scull::core
