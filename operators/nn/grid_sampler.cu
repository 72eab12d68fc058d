#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/scatter_sum.h"
#include "operators/nn/bilinear_taps.h"
#include "operators/nn/grid_sampler.h"

namespace scull::core {
namespace grid_sampler {
namespace {

struct PointTaps {
  Position<float> x;
  Position<float> y;
  int64_t offsets[kBilinearTaps];
  float weights[kBilinearTaps];
};

// Points are counted across the batch.
struct Sampler {
  Params params;
  ImageSize size;
  Divider points;  // Of one image.
  const float* grid;
  Divider channels = size.channels;

  SCULL_HOST_DEVICE int64_t ImageStart(int64_t point) const {
    return points.Quotient(point) * size.height * size.width * size.channels;
  }
  SCULL_HOST_DEVICE float Round(float at) const { return params.halves_to_even ? rintf(at) : roundf(at); }
  SCULL_HOST_DEVICE PointTaps At(int64_t point) const {
    PointTaps taps{Locate(params, grid[2 * point], size.width),
                   Locate(params, grid[2 * point + 1], size.height),
                   {kNoTap, kNoTap, kNoTap, kNoTap},
                   {1}};
    if (params.nearest) {
      taps.offsets[0] = PixelOffset(size, Round(taps.y.at), Round(taps.x.at));
    } else {
      SetBilinearTaps<float>(size, taps.y.at, taps.x.at, 1, taps.offsets, taps.weights);
    }
    return taps;
  }
};

struct SampleImages {
  Sampler sampler;
  const float* in;
  float* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const auto [point, channel] = sampler.channels.Split(index);
    const PointTaps taps = sampler.At(point);
    const float* plane = in + sampler.ImageStart(point) + channel;
    float sum = 0;
    for (int tap = 0; tap < kBilinearTaps; ++tap)
      sum += taps.offsets[tap] != kNoTap ? taps.weights[tap] * plane[taps.offsets[tap]] : 0;
    out[index] = sum;
  }
};

struct GridGradient {
  Sampler sampler;
  const float* in;
  const float* gradient;
  float* out;

  SCULL_HOST_DEVICE void operator()(int64_t point) const {
    const PointTaps taps = sampler.At(point);
    const int64_t channels = sampler.size.channels;
    float dots[kBilinearTaps] = {};
    for (int tap = 0; tap < kBilinearTaps; ++tap) {
      for (int64_t c = 0; c < channels && taps.offsets[tap] != kNoTap; ++c) {
        dots[tap] += gradient[point * channels + c] * in[sampler.ImageStart(point) + taps.offsets[tap] + c];
      }
    }
    const float right = taps.x.at - floorf(taps.x.at);
    const float down = taps.y.at - floorf(taps.y.at);
    out[2 * point] = taps.x.slope * ((dots[1] - dots[0]) * (1 - down) + (dots[3] - dots[2]) * down);
    out[2 * point + 1] = taps.y.slope * ((dots[2] - dots[0]) * (1 - right) + (dots[3] - dots[1]) * right);
  }
};

// Each tap of each point is an entry, whose target is a pixel counted across the batch.
struct TapGradients {
  Sampler sampler;
  const float* gradient;

  SCULL_HOST_DEVICE int64_t Target(int64_t entry) const {
    const int64_t point = entry / kBilinearTaps;
    const int64_t offset = sampler.At(point).offsets[entry % kBilinearTaps];
    return offset == kNoTap ? kNoTarget : sampler.channels.Quotient(sampler.ImageStart(point) + offset);
  }
  SCULL_HOST_DEVICE float Term(int64_t /*block*/, int64_t entry, int64_t channel) const {
    const int64_t point = entry / kBilinearTaps;
    return sampler.At(point).weights[entry % kBilinearTaps] * gradient[point * sampler.size.channels + channel];
  }
};

Sampler SamplerOf(const KernelContext& ctx) {
  return {ctx.params<Params>(), ctx.plan<ImageSize>(), ctx.InputShape(kGrid).Product(1, 3), ctx.Input(kGrid)};
}

void GridSamplerGpu(const KernelContext& ctx) {
  Launch(GpuOf(ctx), ctx.OutputShape(0).numel(), SampleImages{SamplerOf(ctx), ctx.Input(kX), ctx.Output(0)});
}

void GridSamplerGradientGpu(const KernelContext& ctx) {
  const Sampler sampler = SamplerOf(ctx);
  CudaDevice& gpu = GpuOf(ctx);
  const float* gradient = ctx.Input(kOutputGradient);
  const ImageSize& size = sampler.size;
  const int64_t points = ctx.InputShape(kGrid).Product(0, 3);
  if (float* out = ctx.Output(kXGradient)) {
    ScatterSum(gpu, {1, points * kBilinearTaps, size.batch * size.height * size.width, size.channels},
               TapGradients{sampler, gradient}, out);
  }
  if (float* out = ctx.Output(kGridGradient)) {
    sampler.params.nearest ? Clear(gpu, 2 * points, out)
                           : Launch(gpu, points, GridGradient{sampler, ctx.Input(kX), gradient, out});
  }
}

}  // namespace
}  // namespace grid_sampler

void AddGridSamplerKernels(OpRegistry& registry) {
  using namespace grid_sampler;
  AddGpuKernel(registry, {"grid_sampler"},
               {.run = GridSamplerGpu, .accepts = [](const OpContext& ctx) { return ctx.InputShape(kX).rank() == 4; }});
  AddGpuKernel(registry, {"grid_sampler_grad"}, {.run = GridSamplerGradientGpu});
}

}  // namespace scull::core
