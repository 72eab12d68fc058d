#include <cfloat>

#include "operators/cpu/pooling.h"
#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/pixels.h"
#include "operators/cuda/reductions.h"
#include "operators/nn/pool.h"

namespace scull::core {
namespace pooling {
namespace {

struct Windows {
  PoolGeometry pool;
  Pixels inputs{pool.y.in, pool.x.in, pool.channels};
  Pixels outputs{pool.y.out, pool.x.out, pool.channels};

  // Calls visit(pack) for the first `count` pixels of an output's window, row by row.
  template <int N, typename Visit>
  SCULL_HOST_DEVICE void ForPixels(const float* corner, int width, int count, const Visit& visit) const {
    const int64_t to_next_row = (pool.x.in - width) * pool.channels;
    for (int pixel = 0, column = 0; pixel < count; ++pixel) {
      visit(Pack<N>::Load(corner));
      column = column + 1 == width ? 0 : column + 1;
      corner += pool.channels + (column == 0 ? to_next_row : 0);
    }
  }
};

struct PoolWindows : Windows {
  const float* in;
  float* out;

  template <int N>
  SCULL_HOST_DEVICE void At(int64_t index) const {
    const Pixels::Place at = outputs.At(index);
    const PoolSpan rows = pool.SpanAt(pool.y, at.y);
    const PoolSpan columns = pool.SpanAt(pool.x, at.x);
    const auto width = static_cast<int>(std::max<int64_t>(columns.end - columns.begin, 0));
    Pack<N> result = Pack<N>::Splat(pool.is_max ? -FLT_MAX : 0);
    ForPixels<N>(
        in + inputs.IndexOf({at.image, rows.begin, columns.begin, at.channel}), width,
        width * static_cast<int>(rows.end - rows.begin), [&](Pack<N> pixel) {
          result = Pack<N>::Of([&](int i) { return pool.is_max ? Larger(result[i], pixel[i]) : result[i] + pixel[i]; });
        });
    const float share = pool.is_max ? 1 : 1 / static_cast<float>(rows.counted * columns.counted);
    Pack<N>::Of([&](int i) { return result[i] * share; }).Store(out + index);
  }
};

// Each input pixel gathers from the windows over it.
struct PoolWindowsGradient : Windows {
  PoolGradientOperands<float> operands;
  Divider y_stride = pool.y.stride;
  Divider x_stride = pool.x.stride;

  // The range of outputs whose windows hold the pixel.
  SCULL_HOST_DEVICE PoolSpan WindowsOver(const WindowAxis& axis, const Divider& stride, int64_t pixel) const {
    if (pool.adaptive) return {pixel * axis.out / axis.in, CeilDiv((pixel + 1) * axis.out, axis.in)};
    const int64_t padded = pixel + axis.pad_before;
    return {padded < axis.kernel ? 0 : stride.Quotient(padded - axis.kernel) + 1,
            std::min(stride.Quotient(padded) + 1, axis.out)};
  }

  template <int N>
  SCULL_HOST_DEVICE Pack<N> FromWindow(const Pixels::Place& at, Pack<N> own, int64_t out_y, int64_t out_x) const {
    const PoolSpan rows = pool.SpanAt(pool.y, out_y);
    const PoolSpan columns = pool.SpanAt(pool.x, out_x);
    const int64_t out = outputs.IndexOf({at.image, out_y, out_x, at.channel});
    Pack<N> gradient = Pack<N>::Load(operands.out_gradient + out);
    if (!pool.is_max)
      return Pack<N>::Of([&](int i) { return gradient[i] / static_cast<float>(rows.counted * columns.counted); });
    const auto largest = Pack<N>::Load(operands.out + out);
    gradient = Pack<N>::Of([&](int i) { return own[i] == largest[i] ? gradient[i] : 0; });
    // Of equal values, the first gets it all.
    const auto width = static_cast<int>(columns.end - columns.begin);
    ForPixels<N>(operands.in + inputs.IndexOf({at.image, rows.begin, columns.begin, at.channel}), width,
                 static_cast<int>((at.y - rows.begin) * width + at.x - columns.begin), [&](Pack<N> earlier) {
                   gradient = Pack<N>::Of([&](int i) { return earlier[i] == own[i] ? 0 : gradient[i]; });
                 });
    return gradient;
  }

  template <int N>
  SCULL_HOST_DEVICE void At(int64_t index) const {
    const Pixels::Place at = inputs.At(index);
    const Pack<N> own = pool.is_max ? Pack<N>::Load(operands.in + index) : Pack<N>{};
    const PoolSpan down = WindowsOver(pool.y, y_stride, at.y);
    const PoolSpan across = WindowsOver(pool.x, x_stride, at.x);
    Pack<N> sum{};
    SCULL_KEEP_LOOP
    for (int64_t out_y = down.begin; out_y < down.end; ++out_y) {
      SCULL_KEEP_LOOP
      for (int64_t out_x = across.begin; out_x < across.end; ++out_x) {
        const Pack<N> part = FromWindow(at, own, out_y, out_x);
        sum = Pack<N>::Of([&](int i) { return sum[i] + part[i]; });
      }
    }
    sum.Store(operands.in_gradient + index);
  }
};

void PoolGpu(const KernelContext& ctx) {
  const auto& pool = ctx.plan<PoolGeometry>();
  const auto is_whole = [&](const WindowAxis& axis) {
    const PoolSpan span = pool.SpanAt(axis, 0);
    return axis.out == 1 && span.end - span.begin == axis.in && span.counted == axis.in;
  };
  const int pixels = Narrow(pool.y.in * pool.x.in);
  if (!pool.is_max && is_whole(pool.y) && is_whole(pool.x)) {  // A thread for each channel would leave the GPU idle.
    return SumLines(GpuOf(ctx), {pool.batch, pixels, pool.channels}, 1 / static_cast<float>(pixels), ctx.Input(kX),
                    ctx.Output(kOut));
  }
  const PoolWindows body{{pool}, ctx.Input(kX), ctx.Output(kOut)};
  LaunchPacks(GpuOf(ctx), ctx.OutputShape(kOut).numel(), body.inputs.AllowQuads() && HoldQuads(body.in, body.out),
              body);
}

void PoolGradientGpu(const KernelContext& ctx) {
  const PoolGradientOperands<float> operands{ctx.Input(kX), ctx.Input(kResult), ctx.Input(kOutGradient), ctx.Output(0)};
  const PoolWindowsGradient body{{ctx.plan<PoolGeometry>()}, operands};
  LaunchPacks(
      GpuOf(ctx), ctx.OutputShape(0).numel(),
      body.inputs.AllowQuads() && HoldQuads(operands.in, operands.out, operands.out_gradient, operands.in_gradient),
      body);
}

}  // namespace
}  // namespace pooling

void AddPoolKernels(OpRegistry& registry) {
  using namespace pooling;
  AddGpuKernel(registry, {"pool2d"}, {.run = PoolGpu});
  AddGpuKernel(registry, {"pool2d_grad"}, {.run = PoolGradientGpu});
}

}  // namespace scull::core
