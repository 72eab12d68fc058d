#include "operators/cpu/convolution.h"
#include "operators/cpu/strided_copy.h"
#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/engines.h"
#include "operators/nn/conv.h"

namespace scull::core {
namespace {

using namespace convolution;

// What the fused ops come to, for each output channel.
struct FoldWeights {
  float epsilon;
  const float* biases[2];
  const float* norm[kNormTensors];
  const float* scale;
  const float* shift;
  float* scales_out;
  float* biases_out;

  SCULL_HOST_DEVICE void operator()(int64_t c) const {
    float factor = 1;
    float bias = 0;
    for (const float* given : biases) bias += given != nullptr ? given[c] : 0;
    if (norm[kNormScale] != nullptr) {
      factor = norm[kNormScale][c] / sqrtf(norm[kNormVariance][c] + epsilon);
      bias = norm[kNormBias][c] + (bias - norm[kNormMean][c]) * factor;
    }
    const float last = scale != nullptr ? *scale : 1;
    scales_out[c] = factor * last;
    biases_out[c] = bias * last + (shift != nullptr ? *shift : 0);
  }
};

// A convolution that is not transposed, and its adjoints. cuDNN pads both sides alike, so where that would give other
// windows, X is copied to or from a frame that is just as large as the windows need.
class Correlation {
 public:
  Correlation(CudaDevice& gpu, const ConvGeometry& conv) : gpu_(gpu), conv_(conv.transposed ? conv.Adjoint() : conv) {}

  void Run(ConvProblem::Result result, const float* x, const float* w, const float* y) const {
    ConvTensors tensors{const_cast<float*>(x), const_cast<float*>(w), const_cast<float*>(y)};
    const bool is_framed = NeedsFrame(conv_.y) || NeedsFrame(conv_.x);
    const auto pair = [&](auto of) { return ConvProblem::Pair{Narrow(of(conv_.y)), Narrow(of(conv_.x))}; };
    const ConvProblem problem{result,
                              Narrow(conv_.batch),
                              Narrow(conv_.in_channels),
                              Narrow(conv_.out_channels),
                              Narrow(conv_.groups),
                              pair([&](const WindowAxis& axis) { return is_framed ? FrameSize(axis) : axis.in; }),
                              pair([](const WindowAxis& axis) { return axis.kernel; }),
                              pair([&](const WindowAxis& axis) { return is_framed ? 0 : axis.pad_before; }),
                              pair([](const WindowAxis& axis) { return axis.stride; }),
                              pair([](const WindowAxis& axis) { return axis.dilation; })};
    if (!is_framed) return gpu_.Convolve(problem, tensors);

    const int64_t frame_elements = conv_.batch * FrameSize(conv_.y) * FrameSize(conv_.x) * conv_.in_channels;
    const DeviceScratch<> frame(gpu_, frame_elements);
    float* image = std::exchange(tensors.x, frame.data());
    if (result != ConvProblem::kX) {
      Fill(gpu_, frame_elements, sizeof(float), 0, frame.data());
      Move(gpu_, Overlap(/*into_frame=*/true), image, frame.data());
    }
    gpu_.Convolve(problem, tensors);
    if (result != ConvProblem::kX) return;
    Fill(gpu_, conv_.batch * conv_.y.in * conv_.x.in * conv_.in_channels, sizeof(float), 0, image);
    Move(gpu_, Overlap(/*into_frame=*/false), frame.data(), image);
  }

 private:
  static int64_t FrameSize(const WindowAxis& axis) { return (axis.out - 1) * axis.stride + axis.extent(); }

  static bool NeedsFrame(const WindowAxis& axis) {
    const int64_t slack = axis.in + 2 * axis.pad_before - axis.extent();
    return slack < 0 || slack / axis.stride + 1 != axis.out || axis.pad_before < 0 || axis.pad_before >= axis.extent();
  }

  CopyPlan Overlap(bool into_frame) const {
    std::vector<CopyPlan::Axis> axes = {{conv_.in_channels, 1, 1}};
    int64_t image_stride = conv_.in_channels;
    int64_t frame_stride = conv_.in_channels;
    int64_t image_start = 0;
    int64_t frame_start = 0;
    for (const WindowAxis& axis : {conv_.x, conv_.y}) {
      const int64_t first = std::max<int64_t>(-axis.pad_before, 0);
      const int64_t end = std::min(axis.in, FrameSize(axis) - axis.pad_before);
      axes.push_back({std::max<int64_t>(end - first, 0), image_stride, frame_stride});
      image_start += first * image_stride;
      frame_start += (first + axis.pad_before) * frame_stride;
      image_stride *= axis.in;
      frame_stride *= FrameSize(axis);
    }
    axes.push_back({conv_.batch, image_stride, frame_stride});
    if (into_frame) return {sizeof(float), axes, image_start, frame_start};
    for (CopyPlan::Axis& axis : axes) std::swap(axis.from_stride, axis.to_stride);
    return {sizeof(float), axes, frame_start, image_start};
  }

  CudaDevice& gpu_;
  const ConvGeometry conv_;
};

// cuDNN's filters are channels-last, like its images.
TensorType CudnnFilter(const KernelContext& ctx) {
  return {.shape = ctx.InputShape(kFilter), .layout = Layout::kChannelsLast};
}

void PackFilterGpu(const KernelContext& ctx, Memory& packed) {
  const size_t folded_bytes = 2 * ctx.plan<ConvGeometry>().out_channels * sizeof(float);
  packed.Reserve(ctx.InputType(kFilter).bytes() + folded_bytes, ctx.device().allocator());
  Move(GpuOf(ctx), ctx.InputType(kFilter), ctx.Input(kFilter), CudnnFilter(ctx), packed.data());
}

bool HasFoldedWeights(const OpContext& ctx) {
  return ctx.HasInput(kBias) || ctx.HasInput(kFusedBias) || ctx.HasInput(kFusedNorm) || ctx.HasInput(kFusedScale) ||
         ctx.HasInput(kFusedShift);
}

// The filter, the scales, and the biases.
void PackGpu(const KernelContext& ctx, Memory& packed) {
  PackFilterGpu(ctx, packed);
  if (!HasFoldedWeights(ctx)) return;
  const int64_t channels = ctx.plan<ConvGeometry>().out_channels;
  float* scales = packed.data<float>() + ctx.InputShape(kFilter).numel();
  FoldWeights fold{ctx.params<Params>().epsilon,
                   {ctx.Input(kBias), ctx.Input(kFusedBias)},
                   {},
                   ctx.Input(kFusedScale),
                   ctx.Input(kFusedShift),
                   scales,
                   scales + channels};
  for (int i = 0; i < kNormTensors; ++i) fold.norm[i] = ctx.Input(kFusedNorm, i);
  Launch(GpuOf(ctx), channels, fold);
}

void ConvGpu(const KernelContext& ctx) {
  const auto& conv = ctx.plan<ConvGeometry>();
  Epilogue epilogue{.channels = conv.out_channels,
                    .residual = conv.transposed ? nullptr : ctx.Input(kFusedResidual),
                    .ramp = ctx.params<Params>().ramp,
                    .last_scale = ctx.Input(kFusedOutScale),
                    .last_shift = ctx.Input(kFusedOutShift)};
  if (HasFoldedWeights(ctx)) {
    epilogue.scales = ctx.packed() + ctx.InputShape(kFilter).numel();
    epilogue.biases = epilogue.scales + conv.out_channels;
  }
  ProduceWithEpilogue(GpuOf(ctx), ctx.OutputShape(0).numel(), epilogue, ctx.Output(0), [&](float* out) {
    const Correlation correlation(GpuOf(ctx), conv);
    conv.transposed ? correlation.Run(ConvProblem::kX, out, ctx.packed(), ctx.Input(kInput))
                    : correlation.Run(ConvProblem::kY, ctx.Input(kInput), ctx.packed(), out);
  });
}

void PackGradientGpu(const KernelContext& ctx, Memory& packed) {
  if (ctx.HasOutput(kInputGradient)) PackFilterGpu(ctx, packed);
}

void ConvGradientGpu(const KernelContext& ctx) {
  const auto& conv = ctx.plan<ConvGeometry>();
  CudaDevice& gpu = GpuOf(ctx);
  const int64_t weights = ctx.HasOutput(kFilterGradient) ? ctx.InputShape(kFilter).numel() : 0;
  if (conv.batch == 0) return Fill(gpu, weights, sizeof(float), 0, ctx.Output(kFilterGradient));
  const Correlation correlation(gpu, conv);
  const float* gradient = ctx.Input(kOutputGradient);
  if (weights > 0) {
    const DeviceScratch<> filter(gpu, weights);
    conv.transposed ? correlation.Run(ConvProblem::kW, gradient, filter.data(), ctx.Input(kInput))
                    : correlation.Run(ConvProblem::kW, ctx.Input(kInput), filter.data(), gradient);
    Move(gpu, CudnnFilter(ctx), filter.data(), ctx.OutputType(kFilterGradient), ctx.Output(kFilterGradient));
  }
  if (float* out = ctx.Output(kInputGradient)) {
    conv.transposed ? correlation.Run(ConvProblem::kY, gradient, ctx.packed(), out)
                    : correlation.Run(ConvProblem::kX, out, ctx.packed(), gradient);
  }
}

}  // namespace

void AddConvKernels(OpRegistry& registry) {
  for (const std::string type : {"conv2d", "depthwise_conv2d", "conv2d_transpose", "depthwise_conv2d_transpose"}) {
    AddGpuKernel(registry, {type.c_str()}, {.run = ConvGpu, .pack = PackGpu, .library = "cuDNN"});
    AddGpuKernel(registry, {(type + "_grad").c_str()},
                 {.run = ConvGradientGpu, .pack = PackGradientGpu, .library = "cuDNN"});
  }
}

}  // namespace scull::core
