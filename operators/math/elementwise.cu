#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/element_chain.h"
#include "operators/cuda/reductions.h"
#include "operators/math/elementwise.h"

namespace scull::core {
namespace {

using namespace elementwise;

// For the operations that are not linear.
struct GradientTerm {
  Operation operation;
  bool of_x;
  BroadcastIndex loop;
  const float* x;
  const float* y;
  const float* gradient;

  SCULL_HOST_DEVICE float Slope(float a, float b) const {
    if (operation == Operation::kMultiply) return of_x ? b : a;
    if (operation == Operation::kDivide) return of_x ? 1 / b : -(a / b) / b;
    return of_x ? (a > 0 ? 1 : b) : (a > 0 ? 0 : a);
  }
  SCULL_HOST_DEVICE float operator()(int64_t index) const {
    const BroadcastIndex::Offsets at = loop.At(index);
    return gradient[index] * Slope(x[at.x], y[at.y]);
  }
};

template <typename T>
struct IsLess {
  BroadcastIndex loop;
  bool swaps;
  bool or_equal;
  const T* x;
  const T* y;
  bool* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const BroadcastIndex::Offsets at = loop.At(index);
    out[index] = (swaps ? y[at.y] < x[at.x] : x[at.x] < y[at.y]) || (or_equal && x[at.x] == y[at.y]);
  }
};

struct AddSeveral {
  static constexpr int kMost = 8;

  int count;
  const float* addends[kMost];
  float* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    float sum = addends[0][index];
    for (int i = 1; i < count; ++i) sum += addends[i][index];
    out[index] = sum;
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
  const auto& plan = ctx.plan<GradientPlan>();
  for (const int operand : {kX, kY}) {
    if (!ctx.HasOutput(operand)) continue;
    const GradientTerm term{kOperation,    operand == kX, BroadcastIndex(plan.loop),
                            ctx.Input(kX), ctx.Input(kY), ctx.Input(kOutGrad)};
    SumTerms(GpuOf(ctx), plan.sums[operand], 1, term, ctx.Output(operand));
  }
}

template <typename T, bool kSwaps, bool kOrEqual>
void CompareGpu(const KernelContext& ctx) {
  Launch(GpuOf(ctx), ctx.OutputShape(0).numel(),
         IsLess<T>{BroadcastIndex(ctx.plan<Broadcast>()), kSwaps, kOrEqual, ctx.Input<T>(kX), ctx.Input<T>(kY),
                   ctx.Output<bool>(0)});
}

template <bool kSwaps, bool kOrEqual>
void AddComparison(OpRegistry& registry, const char* type) {
  AddGpuKernel(registry, {type}, {.run = CompareGpu<float, kSwaps, kOrEqual>});
  AddGpuKernel(registry, {type}, {.dtype = DataType::kInt64, .run = CompareGpu<int64_t, kSwaps, kOrEqual>});
}

// Empty inputs take no part.
void SumGpu(const KernelContext& ctx) {
  const int64_t count = ctx.OutputShape(0).numel();
  AddSeveral body{.out = ctx.Output(0)};
  for (int i = 0; i < ctx.InputCount(0); ++i) {
    if (ctx.InputShape(0, i).numel() == 0) continue;
    if (body.count == AddSeveral::kMost) {
      Launch(GpuOf(ctx), count, body);
      body = {1, {body.out}, body.out};
    }
    body.addends[body.count++] = ctx.Input(0, i);
  }
  Launch(GpuOf(ctx), count, body);
}

}  // namespace

void AddElementwiseKernels(OpRegistry& registry) {
  AddGpuKernel(registry, {"elementwise_add"}, ElementKernel<DescribeBinary<Operation::kAdd>>());
  AddGpuKernel(registry, {"elementwise_sub"}, ElementKernel<DescribeBinary<Operation::kSubtract>>());
  AddGpuKernel(registry, {"elementwise_mul"}, ElementKernel<DescribeBinary<Operation::kMultiply>>());
  AddGpuKernel(registry, {"elementwise_div"}, ElementKernel<DescribeBinary<Operation::kDivide>>());
  AddGpuKernel(registry, {"elementwise_max"}, ElementKernel<DescribeBinary<Operation::kMaximum>>());
  AddGpuKernel(registry, {"elementwise_min"}, ElementKernel<DescribeBinary<Operation::kMinimum>>());
  AddGpuKernel(registry, {"prelu"}, ElementKernel<DescribeBinary<Operation::kPrelu>>());
  AddGpuKernel(registry, {"elementwise_add_grad"}, {.run = LinearGradientsGpu<1>});
  AddGpuKernel(registry, {"elementwise_sub_grad"}, {.run = LinearGradientsGpu<-1>});
  AddGpuKernel(registry, {"elementwise_mul_grad"}, {.run = GradientsGpu<Operation::kMultiply>});
  AddGpuKernel(registry, {"elementwise_div_grad"}, {.run = GradientsGpu<Operation::kDivide>});
  AddGpuKernel(registry, {"prelu_grad"}, {.run = GradientsGpu<Operation::kPrelu>});
  AddGpuKernel(registry, {"sum"}, {.run = SumGpu});
  AddComparison<false, false>(registry, "less_than");
  AddComparison<false, true>(registry, "less_equal");
  AddComparison<true, false>(registry, "greater_than");
  AddComparison<true, true>(registry, "greater_equal");
}

}  // namespace scull::core
