#include "operators/cuda/copies.h"
#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/element_chain.h"
#include "operators/cuda/reductions.h"
#include "operators/math/elementwise.h"

namespace scull::core {
namespace elementwise {
namespace {

// For the operations that are not linear.
struct GradientTerm {
  Operation operation;
  bool of_x;
  bool shares_ties;
  BroadcastIndex loop;
  const float* x;
  const float* y;
  const float* gradient;

  SCULL_HOST_DEVICE float Slope(float a, float b) const {
    if (operation == Operation::kMultiply) return of_x ? b : a;
    if (operation == Operation::kDivide) return of_x ? 1 / b : -(a / b) / b;
    if (operation == Operation::kPrelu) return of_x ? (a > 0 ? 1 : b) : (a > 0 ? 0 : a);
    if (a == b && shares_ties) return 0.5;
    return (operation == Operation::kMaximum ? a > b : a < b) == of_x ? 1 : 0;
  }
  SCULL_HOST_DEVICE float operator()(int64_t index) const {
    const BroadcastIndex::Offsets at = loop.At(index);
    return gradient[index] * Slope(x[at.x], y[at.y]);
  }
};

// For an operand that was not broadcast.
struct UnsummedGradient {
  GradientTerm term;
  float* out;

  template <int N>
  SCULL_HOST_DEVICE void At(int64_t index) const {
    const BroadcastIndex::Offsets at = term.loop.At(index);
    const auto gradient = Pack<N>::Load(term.gradient + index);
    const auto x = term.loop.LoadX<N>(term.x, at);
    const auto y = term.loop.LoadY<N>(term.y, at);
    Pack<N>::Of([&](int i) { return gradient[i] * term.Slope(x[i], y[i]); }).Store(out + index);
  }
};

struct AddSeveral {
  static constexpr int kMost = 64;

  int count;
  const float* addends[kMost];
  float* out;

  void Run(CudaDevice& gpu, int64_t elements) const {
    const bool in_quads = HoldQuads(out) && std::all_of(addends, addends + count, HoldQuads<float>);
    LaunchPacks(gpu, elements, in_quads, *this);
  }
  template <int N>
  SCULL_HOST_DEVICE void At(int64_t index) const {
    Pack<N> sum = Pack<N>::Load(addends[0] + index);
    for (int i = 1; i < count; ++i) {
      const auto addend = Pack<N>::Load(addends[i] + index);
      sum = Pack<N>::Of([&](int lane) { return sum[lane] + addend[lane]; });
    }
    sum.Store(out + index);
  }
};

template <Operation kOperation>
ElementOp DescribeBinary(const KernelContext& ctx) {
  return {.kind = ElementOp::kBinary,
          .operation = kOperation,
          .y = ctx.Input(kY),
          .loop = BroadcastIndex(ctx.plan<Broadcast>())};
}

// That of X is last, as it may overwrite the output's.
template <int kSignOfY>
void LinearGradientsGpu(const KernelContext& ctx) {
  constexpr std::array<float, 2> kSigns = {1, kSignOfY};
  const auto& plan = ctx.plan<GradientPlan>();
  for (const int operand : {kY, kX}) {
    if (!ctx.HasOutput(operand)) continue;
    const std::optional<TensorType>& reordered = plan.reordered[operand];
    const DeviceScratch<> sums(GpuOf(ctx), reordered ? reordered->shape.numel() : 0);
    ReduceSum(GpuOf(ctx), plan.sums[operand], kSigns[operand], ctx.Input(kOutGrad),
              reordered ? sums.data() : ctx.Output(operand));
    if (reordered) Move(GpuOf(ctx), *reordered, sums.data(), {.shape = reordered->shape}, ctx.Output(operand));
  }
}

template <Operation kOperation>
void GradientsGpu(const KernelContext& ctx) {
  constexpr bool kHasTies = kOperation == Operation::kMaximum || kOperation == Operation::kMinimum;
  const auto& plan = ctx.plan<GradientPlan>();
  const int64_t count = ctx.InputShape(kOutGrad).numel();
  for (const int operand : {kX, kY}) {
    if (!ctx.HasOutput(operand)) continue;
    const GradientTerm term{kOperation,
                            operand == kX,
                            kHasTies && ctx.params<Params>().shares_ties,
                            BroadcastIndex(plan.loop),
                            ctx.Input(kX),
                            ctx.Input(kY),
                            ctx.Input(kOutGrad)};
    float* out = ctx.Output(operand);
    if (ctx.OutputShape(operand).numel() == count) {
      LaunchPacks(GpuOf(ctx), count, term.loop.AllowsQuads() && HoldQuads(term.x, term.y, term.gradient, out),
                  UnsummedGradient{term, out});
    } else {
      Fold<Sum<float>>(GpuOf(ctx), plan.sums[operand], term, StoreScaled{out});
    }
  }
}

// Empty inputs take no part.
void SumGpu(const KernelContext& ctx) {
  const int64_t count = ctx.OutputShape(0).numel();
  AddSeveral body{.out = ctx.Output(0)};
  for (int i = 0; i < ctx.InputCount(0); ++i) {
    if (ctx.InputShape(0, i).numel() == 0) continue;
    if (body.count == AddSeveral::kMost) {
      body.Run(GpuOf(ctx), count);
      body = {1, {body.out}, body.out};
    }
    body.addends[body.count++] = ctx.Input(0, i);
  }
  body.Run(GpuOf(ctx), count);
}

}  // namespace
}  // namespace elementwise

void AddElementwiseKernels(OpRegistry& registry) {
  using namespace elementwise;
  AddGpuKernel(registry, {"elementwise_add"}, ElementKernel<DescribeBinary<Operation::kAdd>>());
  AddGpuKernel(registry, {"elementwise_sub"}, ElementKernel<DescribeBinary<Operation::kSubtract>>());
  AddGpuKernel(registry, {"elementwise_mul"}, ElementKernel<DescribeBinary<Operation::kMultiply>>());
  AddGpuKernel(registry, {"elementwise_div"}, ElementKernel<DescribeBinary<Operation::kDivide>>());
  AddGpuKernel(registry, {"elementwise_max"}, ElementKernel<DescribeBinary<Operation::kMaximum>>());
  AddGpuKernel(registry, {"elementwise_min"}, ElementKernel<DescribeBinary<Operation::kMinimum>>());
  AddGpuKernel(registry, {"elementwise_pow"}, ElementKernel<DescribeBinary<Operation::kPower>>());
  AddGpuKernel(registry, {"prelu"}, ElementKernel<DescribeBinary<Operation::kPrelu>>());
  AddGpuKernel(registry, {"elementwise_add_grad"}, {.run = LinearGradientsGpu<1>});
  AddGpuKernel(registry, {"elementwise_sub_grad"}, {.run = LinearGradientsGpu<-1>});
  AddGpuKernel(registry, {"elementwise_mul_grad"}, {.run = GradientsGpu<Operation::kMultiply>});
  AddGpuKernel(registry, {"elementwise_div_grad"}, {.run = GradientsGpu<Operation::kDivide>});
  AddGpuKernel(registry, {"elementwise_max_grad"}, {.run = GradientsGpu<Operation::kMaximum>});
  AddGpuKernel(registry, {"elementwise_min_grad"}, {.run = GradientsGpu<Operation::kMinimum>});
  AddGpuKernel(registry, {"prelu_grad"}, {.run = GradientsGpu<Operation::kPrelu>});
  AddGpuKernel(registry, {"sum"}, {.run = SumGpu});
}

}  // namespace scull::core
