#include <cmath>

#include "operators/cuda/broadcast_index.h"
#include "operators/cuda/copies.h"
#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/reductions.h"
#include "operators/math/reduce.h"

namespace scull::core {
namespace reduce {
namespace {

struct Spread {
  BroadcastIndex loop;
  float scale;
  const float* gradient;
  float* out;

  template <int N>
  SCULL_HOST_DEVICE void At(int64_t index) const {
    const Pack<N> values = loop.LoadX<N>(gradient, loop.At(index));
    Pack<N>::Of([&](int lane) { return values[lane] * scale; }).Store(out + index);
  }
};

// A minimum is the maximum of the negatives, negated.
struct Signed {
  float sign;
  const float* in;

  SCULL_HOST_DEVICE float operator()(int64_t index) const { return sign * in[index]; }
};

struct IsExtreme {
  BroadcastIndex loop;
  const float* in;
  const float* extremes;

  SCULL_HOST_DEVICE float operator()(int64_t index) const { return in[index] == extremes[loop.At(index).x] ? 1 : 0; }
};

struct SpreadOverExtremes {
  IsExtreme is_extreme;
  const float* gradient;
  const float* ties;  // Null if each gets all.
  float* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t result = is_extreme.loop.At(index).x;
    out[index] = is_extreme(index) != 0 ? gradient[result] / (ties != nullptr ? ties[result] : 1) : 0;
  }
};

struct Squares {
  const float* in;

  SCULL_HOST_DEVICE float operator()(int64_t index) const { return in[index] * in[index]; }
};

struct ShrinkToNorm {
  float max_norm;
  const float* squares;

  SCULL_HOST_DEVICE float operator()(float x) const { return x * (max_norm / Larger(sqrtf(*squares), max_norm)); }
};

template <bool kIsMean>
float ScaleOf(const Plan& plan) {
  return kIsMean ? 1 / static_cast<float>(plan.count) : 1;
}

template <bool kIsMean>
void SumGpu(const KernelContext& ctx) {
  const auto& plan = ctx.plan<Plan>();
  ReduceSum(GpuOf(ctx), plan.reduction, ScaleOf<kIsMean>(plan), ctx.Input(kX), ctx.Output(0));
}

template <bool kIsMean>
void SumGradientGpu(const KernelContext& ctx) {
  const auto& plan = ctx.plan<Plan>();
  const Spread body{BroadcastIndex(plan.spread), ScaleOf<kIsMean>(plan), ctx.Input(kOutGrad), ctx.Output(0)};
  LaunchPacks(GpuOf(ctx), ctx.OutputShape(0).numel(), body.loop.AllowsQuads() && HoldQuads(body.gradient, body.out),
              body);
}

template <int kSign>
void ExtremeGpu(const KernelContext& ctx) {
  Fold<Maximum<float>>(GpuOf(ctx), ctx.plan<Plan>().reduction, Signed{kSign, ctx.Input(kX)},
                       StoreScaled{ctx.Output(0), kSign});
}

void ExtremeGradientGpu(const KernelContext& ctx) {
  const auto& plan = ctx.plan<Plan>();
  const IsExtreme is_extreme{BroadcastIndex(plan.spread), ctx.Input(kX), ctx.Input(kOut)};
  const DeviceScratch<> ties(GpuOf(ctx), ctx.params<Params>().shares_ties ? ctx.InputShape(kOut).numel() : 0);
  if (ties.data() != nullptr) Fold<Sum<float>>(GpuOf(ctx), plan.reduction, is_extreme, StoreScaled{ties.data()});
  Launch(GpuOf(ctx), ctx.OutputShape(0).numel(),
         SpreadOverExtremes{is_extreme, ctx.Input(kOutGrad), ties.data(), ctx.Output(0)});
}

void SumSquares(const KernelContext& ctx, float* out) {
  Fold<Sum<float>>(GpuOf(ctx), LineShape{1, ctx.InputShape(0).numel(), 1}, Squares{ctx.Input(0)}, StoreScaled{out});
}

void SquaredNormGpu(const KernelContext& ctx) { SumSquares(ctx, ctx.Output(0)); }

void ClipByNormGpu(const KernelContext& ctx) {
  const DeviceScratch<> squares(GpuOf(ctx), 1);
  SumSquares(ctx, squares.data());
  MapElements(GpuOf(ctx), ctx.InputShape(0).numel(),
              ShrinkToNorm{static_cast<float>(ctx.params<double>()), squares.data()}, ctx.Output(0), ctx.Input(0));
}

// The gradient of an op that repeats elements, whose first input is the output's gradient.
void SumRepeatsGpu(const KernelContext& ctx) {
  if (ctx.InputShape(0).numel() == 0) return Clear(GpuOf(ctx), ctx.OutputShape(0).numel(), ctx.Output(0));
  ReduceSum(GpuOf(ctx), ctx.plan<Reduction>(), 1, ctx.Input(0), ctx.Output(0));
}

bool TakesFloats(const OpContext& ctx) { return ctx.InputType(kOutGrad).dtype == DataType::kFloat32; }

}  // namespace
}  // namespace reduce

void AddReduceKernels(OpRegistry& registry) {
  using namespace reduce;
  AddGpuKernel(registry, {"mean", "reduce_mean"}, {.output_dtype = DataType::kFloat32, .run = SumGpu<true>});
  AddGpuKernel(registry, {"mean_grad", "reduce_mean_grad"}, {.run = SumGradientGpu<true>});
  AddGpuKernel(registry, {"reduce_sum"}, {.output_dtype = DataType::kFloat32, .run = SumGpu<false>});
  AddGpuKernel(registry, {"reduce_sum_grad"}, {.run = SumGradientGpu<false>, .accepts = TakesFloats});
  AddGpuKernel(registry, {"reduce_max"}, {.run = ExtremeGpu<1>});
  AddGpuKernel(registry, {"reduce_min"}, {.run = ExtremeGpu<-1>});
  AddGpuKernel(registry, {"reduce_max_grad", "reduce_min_grad"}, {.run = ExtremeGradientGpu});
  AddGpuKernel(registry, {"squared_l2_norm"}, {.run = SquaredNormGpu});
  AddGpuKernel(registry, {"clip_by_norm"}, {.run = ClipByNormGpu});
  AddGpuKernel(registry, {"tile_grad", "expand_grad", "expand_as_grad", "expand_v2_grad", "expand_as_v2_grad"},
               {.run = SumRepeatsGpu});
}

}  // namespace scull::core
