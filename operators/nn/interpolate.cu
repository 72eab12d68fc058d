#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/engines.h"
#include "operators/resize_taps.h"

namespace scull::core {
namespace {

struct ResizePixels {
  ResizeGeometry resize;
  const float* in;
  float* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t pixel = index / resize.channels;
    const int64_t line = resize.x.in * resize.channels;
    int64_t rows[kMostTaps];
    int64_t columns[kMostTaps];
    float row_weights[kMostTaps];
    float column_weights[kMostTaps];
    SetTaps(resize, resize.y, pixel / resize.x.out % resize.y.out, line, rows, row_weights);
    SetTaps(resize, resize.x, pixel % resize.x.out, resize.channels, columns, column_weights);
    const float* plane = in + pixel / resize.x.out / resize.y.out * resize.y.in * line + index % resize.channels;
    float sum = 0;
    for (int y = 0; y < resize.taps(); ++y) {
      for (int x = 0; x < resize.taps(); ++x) sum += row_weights[y] * column_weights[x] * plane[rows[y] + columns[x]];
    }
    out[index] = sum;
  }
};

void InterpolateGpu(const KernelContext& ctx) {
  Launch(GpuOf(ctx), ctx.OutputShape(0).numel(), ResizePixels{ctx.plan<ResizeGeometry>(), ctx.Input(0), ctx.Output(0)});
}

}  // namespace

void AddInterpolateKernels(OpRegistry& registry) {
  AddGpuKernel(registry,
               {"nearest_interp", "bilinear_interp", "bicubic_interp", "nearest_interp_v2", "bilinear_interp_v2",
                "bicubic_interp_v2", "linear_interp_v2"},
               {.run = InterpolateGpu});
}

}  // namespace scull::core
