#include <cfloat>

#include "operators/cpu/pooling.h"
#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/reductions.h"
#include "operators/nn/pool.h"

namespace scull::core {
namespace {

using namespace pooling;

// One channel of one channels-last image.
struct Plane {
  const float* first;
  int64_t width;
  int64_t channels;

  SCULL_HOST_DEVICE float At(int64_t y, int64_t x) const { return first[(y * width + x) * channels]; }
};

SCULL_HOST_DEVICE Plane PlaneOf(const float* images, int64_t image, int64_t channel, int64_t height, int64_t width,
                                int64_t channels) {
  return {images + image * height * width * channels + channel, width, channels};
}

struct PoolWindows {
  PoolGeometry pool;
  const float* in;
  float* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t pixel = index / pool.channels;
    const PoolSpan rows = pool.SpanAt(pool.y, pixel / pool.x.out % pool.y.out);
    const PoolSpan columns = pool.SpanAt(pool.x, pixel % pool.x.out);
    const Plane plane =
        PlaneOf(in, pixel / pool.x.out / pool.y.out, index % pool.channels, pool.y.in, pool.x.in, pool.channels);
    float result = pool.is_max ? -FLT_MAX : 0;
    for (int64_t y = rows.begin; y < rows.end; ++y) {
      for (int64_t x = columns.begin; x < columns.end; ++x) {
        result = pool.is_max ? fmaxf(result, plane.At(y, x)) : result + plane.At(y, x);
      }
    }
    out[index] = pool.is_max ? result : result * (1 / static_cast<float>(rows.counted * columns.counted));
  }
};

// Each input pixel gathers from the windows over it.
struct PoolWindowsGradient {
  PoolGeometry pool;
  PoolGradientOperands<float> operands;

  // The range of outputs whose windows hold the pixel.
  SCULL_HOST_DEVICE PoolSpan WindowsOver(const WindowAxis& axis, int64_t pixel) const {
    if (pool.adaptive) return {pixel * axis.out / axis.in, CeilDiv((pixel + 1) * axis.out, axis.in)};
    const int64_t padded = pixel + axis.pad_before;
    return {padded < axis.kernel ? 0 : (padded - axis.kernel) / axis.stride + 1,
            std::min(padded / axis.stride + 1, axis.out)};
  }

  SCULL_HOST_DEVICE static bool IsFirstOfItsValue(const Plane& plane, const PoolSpan& rows, const PoolSpan& columns,
                                                  int64_t y, int64_t x) {
    for (int64_t row = rows.begin; row <= y; ++row) {
      for (int64_t column = columns.begin; column < (row == y ? x : columns.end); ++column) {
        if (plane.At(row, column) == plane.At(y, x)) return false;
      }
    }
    return true;
  }

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t channel = index % pool.channels;
    const int64_t x = index / pool.channels % pool.x.in;
    const int64_t y = index / pool.channels / pool.x.in % pool.y.in;
    const int64_t image = index / pool.channels / pool.x.in / pool.y.in;
    const PoolSpan down = WindowsOver(pool.y, y);
    const PoolSpan across = WindowsOver(pool.x, x);
    float sum = 0;
    for (int64_t out_y = down.begin; out_y < down.end; ++out_y) {
      for (int64_t out_x = across.begin; out_x < across.end; ++out_x) {
        const PoolSpan rows = pool.SpanAt(pool.y, out_y);
        const PoolSpan columns = pool.SpanAt(pool.x, out_x);
        const int64_t out = ((image * pool.y.out + out_y) * pool.x.out + out_x) * pool.channels + channel;
        if (!pool.is_max) {
          sum += operands.out_gradient[out] / static_cast<float>(rows.counted * columns.counted);
        } else if (operands.in[index] == operands.out[out] &&
                   IsFirstOfItsValue(PlaneOf(operands.in, image, channel, pool.y.in, pool.x.in, pool.channels), rows,
                                     columns, y, x)) {
          sum += operands.out_gradient[out];
        }
      }
    }
    operands.in_gradient[index] = sum;
  }
};

void PoolGpu(const KernelContext& ctx) {
  const auto& pool = ctx.plan<PoolGeometry>();
  const auto is_whole = [&](const WindowAxis& axis) {
    const PoolSpan span = pool.SpanAt(axis, 0);
    return axis.out == 1 && span.end - span.begin == axis.in && span.counted == axis.in;
  };
  if (!pool.is_max && is_whole(pool.y) && is_whole(pool.x)) {  // A thread for each channel would leave the GPU idle.
    const int64_t pixels = pool.y.in * pool.x.in;
    return FoldMiddleAxis(GpuOf(ctx), Fold::kSum, {pool.batch, pixels, pool.channels}, 1 / static_cast<float>(pixels),
                          Stored{ctx.Input(kX)}, ctx.Output(kOut));
  }
  Launch(GpuOf(ctx), ctx.OutputShape(kOut).numel(), PoolWindows{pool, ctx.Input(kX), ctx.Output(kOut)});
}

void PoolGradientGpu(const KernelContext& ctx) {
  Launch(GpuOf(ctx), ctx.OutputShape(0).numel(),
         PoolWindowsGradient{ctx.plan<PoolGeometry>(),
                             {ctx.Input(kX), ctx.Input(kResult), ctx.Input(kOutGradient), ctx.Output(0)}});
}

}  // namespace

void AddPoolKernels(OpRegistry& registry) {
  AddGpuKernel(registry, {"pool2d"}, {.run = PoolGpu});
  AddGpuKernel(registry, {"pool2d_grad"}, {.run = PoolGradientGpu});
}

}  // namespace scull::core
