#include "operators/cuda/copies.h"
#include "operators/cuda/correlation.h"
#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/pixels.h"
#include "operators/nn/conv.h"

namespace scull::core {
namespace convolution {
namespace {

// What the fused ops before the activation come to: a factor and a bias for each output channel.
struct FusedWeights {
  float epsilon;
  const float* biases[2];
  const float* norm[kNormTensors];
  const float* scale;
  const float* shift;

  SCULL_HOST_DEVICE float NormFactor(int64_t c) const {
    return norm[kNormScale] != nullptr ? norm[kNormScale][c] / sqrtf(norm[kNormVariance][c] + epsilon) : 1;
  }
  SCULL_HOST_DEVICE float Factor(int64_t c) const { return NormFactor(c) * (scale != nullptr ? *scale : 1); }
  SCULL_HOST_DEVICE float Bias(int64_t c) const {
    float bias = (biases[0] != nullptr ? biases[0][c] : 0) + (biases[1] != nullptr ? biases[1][c] : 0);
    if (norm[kNormScale] != nullptr) bias = norm[kNormBias][c] + (bias - norm[kNormMean][c]) * NormFactor(c);
    return bias * (scale != nullptr ? *scale : 1) + (shift != nullptr ? *shift : 0);
  }
};

// From Paddle's [filters, depth, taps] to channels-last, times the factors. The biases come after it.
struct PackFilter {
  FusedWeights fused;
  bool is_transposed;
  bool taps_come_first;
  int64_t filters;
  Divider group_filters;
  Divider depth;
  Divider taps;
  const float* in;
  float* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t weights = filters * depth.size() * taps.size();
    if (index >= weights) {
      out[index] = fused.Bias(index - weights);
      return;
    }
    const auto [window, tap] = taps.Split(index);
    const auto [filter, layer] = depth.Split(window);
    const int64_t channel = is_transposed ? group_filters.Quotient(filter) * depth.size() + layer : filter;
    out[taps_come_first ? tap * filters + filter : (filter * taps.size() + tap) * depth.size() + layer] =
        in[index] * fused.Factor(channel);
  }
};

// It does too little arithmetic for a library to help, and here the epilogue needs no pass of its own.
struct Depthwise {
  WindowAxis y;
  WindowAxis x;
  Pixels inputs;
  Pixels outputs;
  DeviceEpilogue epilogue;
  const float* in;
  const float* weights;  // [taps, channels]
  float* out;

  template <int N>
  SCULL_HOST_DEVICE void At(int64_t index) const {
    const Pixels::Place at = outputs.At(index);
    const int64_t channels = epilogue.channels.size();
    const float* weight = weights + at.channel;
    Pack<N> sum{};
    SCULL_KEEP_LOOP
    for (int64_t r = 0, row = y.Start(at.y); r < y.kernel; ++r, row += y.dilation) {
      const float* line = in + inputs.IndexOf({at.image, row, 0, at.channel});
      for (int64_t s = 0, column = x.Start(at.x); s < x.kernel; ++s, column += x.dilation, weight += channels) {
        const bool is_inside = row >= 0 && row < y.in && column >= 0 && column < x.in;
        const Pack<N> pixel = is_inside ? Pack<N>::Load(line + column * channels) : Pack<N>{};
        const auto factor = Pack<N>::Load(weight);
        sum = Pack<N>::Of([&](int i) { return sum[i] + pixel[i] * factor[i]; });
      }
    }
    epilogue.Of(sum, index, at.channel).Store(out + index);
  }
};

bool RunsDepthwise(const ConvGeometry& conv) { return conv.IsDepthwise() && !conv.transposed; }

bool HasOneOrder(const Shape& filter) { return filter[1] == 1 || filter[2] * filter[3] == 1; }

// Training packs in every step, so it pays to read the weights as they are where that is possible.
bool NeedsPacking(const OpContext& ctx) {
  return !HasOneOrder(ctx.InputShape(kFilter)) || RunsDepthwise(ctx.plan<ConvGeometry>()) ||
         (ctx.HasInput(kBias) && ctx.HasInput(kFusedBias)) || ctx.HasInput(kFusedNorm) || ctx.HasInput(kFusedScale) ||
         ctx.HasInput(kFusedShift);
}

bool HasBias(const OpContext& ctx) {
  return ctx.HasInput(kBias) || ctx.HasInput(kFusedBias) || ctx.HasInput(kFusedNorm) || ctx.HasInput(kFusedShift);
}

void PackGpu(const KernelContext& ctx, Memory& packed) {
  if (!NeedsPacking(ctx)) return;
  const auto& conv = ctx.plan<ConvGeometry>();
  const Shape& filter = ctx.InputShape(kFilter);
  const int64_t count = filter.numel() + conv.out_channels;
  packed.Reserve(count * sizeof(float), ctx.device().allocator());
  FusedWeights fused{ctx.epilogue_constants().epsilon,
                     {ctx.Input(kBias), ctx.Input(kFusedBias)},
                     {},
                     ctx.Input(kFusedScale),
                     ctx.Input(kFusedShift)};
  for (int i = 0; i < kNormTensors; ++i) fused.norm[i] = ctx.Input(kFusedNorm, i);
  Launch(GpuOf(ctx), count,
         PackFilter{fused, conv.transposed, RunsDepthwise(conv), filter[0], filter[0] / conv.groups, filter[1],
                    conv.window(), ctx.Input(kFilter), packed.data<float>()});
}

void ConvGpu(const KernelContext& ctx) {
  const auto& conv = ctx.plan<ConvGeometry>();
  const float* in = ctx.Input(kInput);
  float* out = ctx.Output(0);
  const float* filter = NeedsPacking(ctx) ? ctx.packed() : ctx.Input(kFilter);
  const float* biases = NeedsPacking(ctx) ? filter + ctx.InputShape(kFilter).numel()
                                          : ctx.Input(ctx.HasInput(kBias) ? kBias : kFusedBias);
  DeviceEpilogue epilogue{ctx.epilogue(), conv.out_channels};
  epilogue.bias = HasBias(ctx) ? biases : nullptr;
  if (conv.transposed) return CorrelateBack(GpuOf(ctx), conv.Adjoint(), in, filter, epilogue, out);
  if (!RunsDepthwise(conv)) return Correlate(GpuOf(ctx), conv, in, filter, epilogue, out);
  LaunchPacks(GpuOf(ctx), ctx.OutputShape(0).numel(), epilogue.AllowsQuads() && HoldQuads(in, out),
              Depthwise{conv.y,
                        conv.x,
                        {conv.y.in, conv.x.in, conv.in_channels},
                        {conv.y.out, conv.x.out, conv.out_channels},
                        epilogue,
                        in,
                        filter,
                        out});
}

void ConvGradientGpu(const KernelContext& ctx) {
  const auto& conv = ctx.plan<ConvGeometry>();
  CudaDevice& gpu = GpuOf(ctx);
  const float* gradient = ctx.Input(kOutputGradient);
  const TensorType& as_given = ctx.InputType(kFilter);
  const TensorType channels_last{.shape = as_given.shape, .layout = Layout::kChannelsLast};
  const int64_t reordered = HasOneOrder(as_given.shape) ? 0 : as_given.shape.numel();
  const auto of_filter = [&] {
    const DeviceScratch<> own(gpu, reordered);
    float* out = reordered > 0 ? own.data() : ctx.Output(kFilterGradient);
    conv.transposed ? CorrelateIntoFilter(gpu, conv.Adjoint(), gradient, ctx.Input(kInput), out)
                    : CorrelateIntoFilter(gpu, conv, ctx.Input(kInput), gradient, out);
    if (reordered > 0) Move(gpu, channels_last, out, as_given, ctx.Output(kFilterGradient));
  };
  const auto of_input = [&] {
    const DeviceScratch<> own(gpu, reordered);
    if (reordered > 0) Move(gpu, as_given, ctx.Input(kFilter), channels_last, own.data());
    const float* filter = reordered > 0 ? own.data() : ctx.Input(kFilter);
    conv.transposed ? Correlate(gpu, conv.Adjoint(), gradient, filter, {}, ctx.Output(kInputGradient))
                    : CorrelateBack(gpu, conv, gradient, filter, {}, ctx.Output(kInputGradient));
  };
  if (ctx.HasOutput(kInputGradient) && ctx.HasOutput(kFilterGradient)) return gpu.SideBySide(of_input, of_filter);
  if (ctx.HasOutput(kInputGradient)) of_input();
  if (ctx.HasOutput(kFilterGradient)) of_filter();
}

}  // namespace
}  // namespace convolution

void AddConvKernels(OpRegistry& registry) {
  using namespace convolution;
  for (const std::string type : {"conv2d", "depthwise_conv2d", "conv2d_transpose", "depthwise_conv2d_transpose"}) {
    AddGpuKernel(registry, {type.c_str()}, {.run = ConvGpu, .pack = PackGpu, .library = "cuDNN"});
    AddGpuKernel(registry, {(type + "_grad").c_str()}, {.run = ConvGradientGpu, .library = "cuDNN"});
  }
}

}  // namespace scull::core
