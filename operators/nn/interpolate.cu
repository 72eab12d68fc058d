#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/pixels.h"
#include "operators/cuda/scatter_sum.h"
#include "operators/nn/interpolate.h"
#include "operators/resize_taps.h"

namespace scull::core {
namespace interpolate {
namespace {

// The input pixels that make one output pixel, as offsets in pixels from the image's corner.
struct Taps {
  int64_t rows[kMostTaps];
  int64_t columns[kMostTaps];
  float row_weights[kMostTaps];
  float column_weights[kMostTaps];

  SCULL_HOST_DEVICE Taps(const ResizeGeometry& resize, int64_t y, int64_t x) {
    SetTaps(resize, resize.y, y, resize.x.in, rows, row_weights);
    SetTaps(resize, resize.x, x, 1, columns, column_weights);
  }
};

template <ResizeMethod kMethod>
struct ResizePixels {
  ResizeGeometry geometry;
  Pixels outputs;
  const float* in;
  float* out;

  template <int N>
  SCULL_HOST_DEVICE void At(int64_t index) const {
    ResizeGeometry resize = geometry;
    resize.method = kMethod;  // As a constant, it lets the compiler keep the taps in registers.
    const Pixels::Place at = outputs.At(index);
    const Taps taps(resize, at.y, at.x);
    const float* plane = in + at.image * resize.y.in * resize.x.in * resize.channels + at.channel;
    Pack<N> sum{};
    SCULL_UNROLL
    for (int tap = 0; tap < resize.taps() * resize.taps(); ++tap) {
      const int64_t y = tap / resize.taps();
      const int64_t x = tap % resize.taps();
      const auto pixel = Pack<N>::Load(plane + (taps.rows[y] + taps.columns[x]) * resize.channels);
      sum = Pack<N>::Of([&](int i) { return sum[i] + taps.row_weights[y] * taps.column_weights[x] * pixel[i]; });
    }
    sum.Store(out + index);
  }
};

// Each tap of each output pixel is an entry. All images have the same, so they are worked out once.
struct ListTaps {
  ResizeGeometry resize;
  Divider width;
  int64_t* sources;
  float* weights;

  SCULL_HOST_DEVICE void operator()(int64_t pixel) const {
    const Taps taps(resize, width.Quotient(pixel), width.Remainder(pixel));
    int64_t entry = pixel * resize.taps() * resize.taps();
    for (int y = 0; y < resize.taps(); ++y) {
      for (int x = 0; x < resize.taps(); ++x, ++entry) {
        sources[entry] = taps.rows[y] + taps.columns[x];
        weights[entry] = taps.row_weights[y] * taps.column_weights[x];
      }
    }
  }
};

struct TapGradients {
  Divider taps;
  int64_t pixels;
  int64_t channels;
  const int64_t* sources;
  const float* weights;
  const float* gradient;

  SCULL_HOST_DEVICE int64_t Target(int64_t entry) const { return sources[entry]; }
  SCULL_HOST_DEVICE float Term(int64_t image, int64_t entry, int64_t channel) const {
    return weights[entry] * gradient[(image * pixels + taps.Quotient(entry)) * channels + channel];
  }
};

template <ResizeMethod kMethod>
void Resize(const KernelContext& ctx) {
  const auto& resize = ctx.plan<ResizeGeometry>();
  const ResizePixels<kMethod> body{resize, {resize.y.out, resize.x.out, resize.channels}, ctx.Input(0), ctx.Output(0)};
  LaunchPacks(GpuOf(ctx), ctx.OutputShape(0).numel(), body.outputs.AllowQuads() && HoldQuads(body.in, body.out), body);
}

void InterpolateGpu(const KernelContext& ctx) {
  switch (ctx.plan<ResizeGeometry>().method) {
    case ResizeMethod::kNearest:
      return Resize<ResizeMethod::kNearest>(ctx);
    case ResizeMethod::kLinear:
      return Resize<ResizeMethod::kLinear>(ctx);
    case ResizeMethod::kCubic:
      return Resize<ResizeMethod::kCubic>(ctx);
  }
}

void InterpolateGradientGpu(const KernelContext& ctx) {
  const auto& resize = ctx.plan<ResizeGeometry>();
  CudaDevice& gpu = GpuOf(ctx);
  const int64_t pixels = resize.y.out * resize.x.out;
  const int64_t taps = resize.taps() * resize.taps();
  const DeviceScratch<int64_t> sources(gpu, pixels * taps);
  const DeviceScratch<> weights(gpu, pixels * taps);
  Launch(gpu, pixels, ListTaps{resize, resize.x.out, sources.data(), weights.data()});
  ScatterSum(
      gpu, {resize.batch, pixels * taps, resize.y.in * resize.x.in, resize.channels},
      TapGradients{taps, pixels, resize.channels, sources.data(), weights.data(), ctx.Input(interpolate::kOutGradient)},
      ctx.Output(0));
}

}  // namespace
}  // namespace interpolate

void AddInterpolateKernels(OpRegistry& registry) {
  using namespace interpolate;
  for (const std::string type : {"nearest_interp", "bilinear_interp", "bicubic_interp", "nearest_interp_v2",
                                 "bilinear_interp_v2", "bicubic_interp_v2", "linear_interp_v2"}) {
    AddGpuKernel(registry, {type.c_str()}, {.run = InterpolateGpu});
    AddGpuKernel(registry, {(type + "_grad").c_str()}, {.run = InterpolateGradientGpu});
  }
}

}  // namespace scull::core
