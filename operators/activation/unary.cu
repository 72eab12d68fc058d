#include "operators/activation/unary.h"
#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/element_chain.h"

namespace scull::core {
namespace unary {
namespace {

enum class Slope {
  kAbs,
  kElu,
  kExp,
  kGelu,
  kLeakyRelu,
  kLog,
  kPower,
  kReciprocal,
  kRsqrt,
  kSigmoid,
  kSqrt,
  kSquare,
  kSwish,
  kTanh
};

// `x` is the op's input or its output, as its Point says.
struct MapSlope {
  Slope slope;
  float constant;
  bool zero_leaks = false;

  SCULL_HOST_DEVICE float GeluSlope(float x) const {
    const float below = NormalBelow(x, constant != 0);
    const float bell = constant != 0 ? 4 * below * (1 - below) * (1 + 3 * kGeluCubic * x * x) : expf(-x * x / 2);
    return below + x * kNormalPeak * bell;
  }
  SCULL_HOST_DEVICE float At(float x) const {
    switch (slope) {
      case Slope::kAbs:
        return x > 0 ? 1 : x < 0 ? -1 : x;
      case Slope::kElu:
        return x > 0 ? 1 : constant * expf(x);
      case Slope::kExp:
        return x;
      case Slope::kGelu:
        return GeluSlope(x);
      case Slope::kLeakyRelu:
        return x < 0 || (x == 0 && zero_leaks) ? constant : 1;
      case Slope::kLog:
        return 1 / x;
      case Slope::kPower:
        return constant == 0 ? 0 : constant * powf(x, constant - 1);
      case Slope::kReciprocal:
        return -x * x;
      case Slope::kRsqrt:
        return -0.5F * x * x * x;
      case Slope::kSigmoid:
        return x * (1 - x);
      case Slope::kSqrt:
        return 0.5F / x;
      case Slope::kSquare:
        return 2 * x;
      case Slope::kSwish:
        return Sigmoid(constant * x) * (1 + constant * x * (1 - Sigmoid(constant * x)));
      case Slope::kTanh:
        return 1 - x * x;
    }
    return x;
  }
  SCULL_HOST_DEVICE float operator()(float x, float gradient) const { return gradient * At(x); }
};

ElementOp DescribeFunction(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  return {.kind = ElementOp::kFunction,
          .function = params.function->vector.value(),
          .constant = static_cast<float>(params.constants[0])};
}

ElementOp DescribePower(const KernelContext& ctx) {
  return {.kind = ElementOp::kPower, .constant = static_cast<float>(ctx.params<double>())};
}

void MapSlopesGpu(const KernelContext& ctx, const MapSlope& slope) {
  MapElements(GpuOf(ctx), ctx.OutputShape(0).numel(), slope, ctx.Output(0), ctx.Input(kPoint), ctx.Input(kOutGrad));
}

template <Slope kSlope>
void SlopeGpu(const KernelContext& ctx) {
  const Constants& constants = ctx.params<Params>().constants;
  MapSlopesGpu(ctx, {kSlope, static_cast<float>(constants[0]), constants[1] != 0});
}

void PowerSlopeGpu(const KernelContext& ctx) {
  MapSlopesGpu(ctx, {Slope::kPower, static_cast<float>(ctx.params<double>())});
}

template <int kFactorSlot>
bool HasFixedFactor(const OpContext& ctx) {
  return !ctx.HasInput(kFactorSlot);
}

}  // namespace
}  // namespace unary

void AddUnaryKernels(OpRegistry& registry) {
  using namespace unary;
  AddGpuKernel(registry,
               {"abs", "elu", "exp", "floor", "gelu", "leaky_relu", "log", "mish", "reciprocal", "rsqrt", "sigmoid",
                "silu", "sqrt", "square", "swish", "tanh"},
               ElementKernel<DescribeFunction>());
  AddGpuKernel(registry, {"abs_grad"}, {.run = SlopeGpu<Slope::kAbs>});
  AddGpuKernel(registry, {"elu_grad"}, {.run = SlopeGpu<Slope::kElu>});
  AddGpuKernel(registry, {"exp_grad"}, {.run = SlopeGpu<Slope::kExp>});
  AddGpuKernel(registry, {"gelu_grad"}, {.run = SlopeGpu<Slope::kGelu>});
  AddGpuKernel(registry, {"leaky_relu_grad"}, {.run = SlopeGpu<Slope::kLeakyRelu>});
  AddGpuKernel(registry, {"log_grad"}, {.run = SlopeGpu<Slope::kLog>});
  AddGpuKernel(registry, {"reciprocal_grad"}, {.run = SlopeGpu<Slope::kReciprocal>});
  AddGpuKernel(registry, {"rsqrt_grad"}, {.run = SlopeGpu<Slope::kRsqrt>});
  AddGpuKernel(registry, {"sigmoid_grad"}, {.run = SlopeGpu<Slope::kSigmoid>});
  AddGpuKernel(registry, {"sqrt_grad"}, {.run = SlopeGpu<Slope::kSqrt>});
  AddGpuKernel(registry, {"square_grad"}, {.run = SlopeGpu<Slope::kSquare>});
  AddGpuKernel(registry, {"silu_grad", "swish_grad"}, {.run = SlopeGpu<Slope::kSwish>});
  AddGpuKernel(registry, {"tanh_grad"}, {.run = SlopeGpu<Slope::kTanh>});
  AddGpuKernel(registry, {"pow"}, ElementKernel<DescribePower>(HasFixedFactor<kForwardFactor>));
  AddGpuKernel(registry, {"pow_grad"}, {.run = PowerSlopeGpu, .accepts = HasFixedFactor<kGradientFactor>});
}

}  // namespace scull::core
