#include "operators/activation/unary.h"
#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/element_chain.h"

namespace scull::core {
namespace {

using namespace unary;

struct MapSlope {
  VectorSlope slope;
  float constant;
  const float* at;
  const float* gradient;
  float* out;

  SCULL_HOST_DEVICE float GeluSlope(float x) const {
    const float below = NormalBelow(x, constant != 0);
    const float bell = constant != 0 ? 4 * below * (1 - below) * (1 + 3 * kGeluCubic * x * x) : expf(-x * x / 2);
    return below + x * kNormalPeak * bell;
  }
  SCULL_HOST_DEVICE float At(float x) const {
    switch (slope) {
      case VectorSlope::kGelu:
        return GeluSlope(x);
      case VectorSlope::kSigmoid:
        return x * (1 - x);
      case VectorSlope::kSquare:
        return 2 * x;
      case VectorSlope::kSwish:
        return Sigmoid(constant * x) * (1 + constant * x * (1 - Sigmoid(constant * x)));
      case VectorSlope::kTanh:
        return 1 - x * x;
    }
    return x;
  }
  SCULL_HOST_DEVICE void operator()(int64_t index) const { out[index] = gradient[index] * At(at[index]); }
};

ElementOp DescribeFunction(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  return {.kind = ElementOp::kFunction,
          .function = params.function->vector.value(),
          .constant = static_cast<float>(params.constants[0])};
}

void SlopeGpu(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  Launch(GpuOf(ctx), ctx.OutputShape(0).numel(),
         MapSlope{params.function->vector_slope.value(), static_cast<float>(params.constants[0]), ctx.Input(kPoint),
                  ctx.Input(kOutGrad), ctx.Output(0)});
}

}  // namespace

void AddUnaryKernels(OpRegistry& registry) {
  AddGpuKernel(registry,
               {"abs", "elu", "exp", "floor", "gelu", "leaky_relu", "log", "mish", "reciprocal", "rsqrt", "sigmoid",
                "silu", "sqrt", "square", "swish", "tanh"},
               ElementKernel<DescribeFunction>());
  AddGpuKernel(registry, {"gelu_grad", "sigmoid_grad", "silu_grad", "square_grad", "swish_grad", "tanh_grad"},
               {.run = SlopeGpu});
}

}  // namespace scull::core
