// A deformable convolution samples each output pixel's window into a line of a new image, and convolves that.
#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/cpu/conv/convolution.h"
#include "operators/cpu/parallel.h"
#include "operators/nn/bilinear_taps.h"
#include "operators/packed_kernels.h"
#include "platform/memory/scratch.h"

namespace scull::core {
namespace deformable_conv {
namespace {

enum { kInput, kOffset, kFilter, kMask };

struct Params {
  WindowParams window;
  int64_t groups;
  int64_t offset_groups;  // Of channels that move alike.
};

std::any Parse(const Attributes& attrs) {
  Params params{WindowParams(attrs), attrs.Int("groups", 1), attrs.Int("deformable_groups", 1)};
  Require(params.groups >= 1 && params.offset_groups >= 1,
          "the attributes groups and deformable_groups are {} and {}; they must be positive", params.groups,
          params.offset_groups);
  return params;
}

void InferShape(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  const Shape& in = ctx.InputOfRank(kInput, 4);
  const Shape& filter = ctx.InputOfRank(kFilter, 4);
  Require(filter.numel() > 0, "Filter is empty; it must have weights");
  Require(filter[0] % params.groups == 0 && in[1] == filter[1] * params.groups,
          "Filter is {}, which does not fit {} channels in {} groups; it must be [outputs, channels / groups, h, w]",
          filter, in[1], params.groups);
  Require(in[1] % params.offset_groups == 0, "Input's {} channels must be a multiple of the {} deformable_groups",
          in[1], params.offset_groups);
  ConvGeometry conv{in[0],
                    in[1],
                    filter[0],
                    params.groups,
                    params.window.Along(0, in[2], filter[2]),
                    params.window.Along(1, in[3], filter[3])};
  for (WindowAxis* axis : {&conv.y, &conv.x}) axis->out = axis->Windows();
  Require(conv.y.out > 0 && conv.x.out > 0,
          "the image is {} by {}, too small for a window of {} by {}; use a larger input", in[2], in[3],
          conv.y.extent(), conv.x.extent());
  const int64_t points = params.offset_groups * conv.window();
  ctx.RequireShape(kOffset, {in[0], 2 * points, conv.y.out, conv.x.out});
  ctx.RequireShape(kMask, {in[0], points, conv.y.out, conv.x.out});
  ctx.SetOutput(0, {in[0], filter[0], conv.y.out, conv.x.out});
  ctx.SetPlan(conv);
}

// The convolution of `pixels` sampled windows.
ConvGeometry OverWindows(const ConvGeometry& conv, int64_t pixels) {
  return {.batch = 1,
          .in_channels = conv.in_channels,
          .out_channels = conv.out_channels,
          .groups = conv.groups,
          .y = {.in = pixels, .out = pixels},
          .x = {.in = conv.window(), .out = 1, .kernel = conv.window()}};
}

// Writes the windows of the output pixels [begin, end), counted across the batch, as [pixel, tap, channel].
template <typename T>
void SampleWindows(const KernelContext& ctx, int64_t begin, int64_t end, T* windows) {
  const auto& conv = ctx.plan<ConvGeometry>();
  const ImageSize image{conv.batch, conv.in_channels, conv.y.in, conv.x.in};
  const int64_t groups = ctx.params<Params>().offset_groups;
  const int64_t channels = conv.in_channels / groups;
  const int64_t plane = conv.y.out * conv.x.out;
  const T* moves = ctx.Input<T>(kOffset);
  const T* mask = ctx.Input<T>(kMask);
  const Scratch<int64_t> offsets(kBilinearTaps * conv.window());
  const Scratch<T> weights(kBilinearTaps * conv.window());
  for (int64_t pixel = begin; pixel < end; ++pixel, windows += conv.window() * conv.in_channels) {
    const int64_t n = pixel / plane;
    const int64_t at = pixel % plane;
    const T* in = ctx.Input<T>(kInput) + n * image.height * image.width * image.channels;
    for (int64_t group = 0; group < groups; ++group) {
      for (int64_t tap = 0; tap < conv.window(); ++tap) {
        const int64_t point = (n * groups + group) * conv.window() + tap;
        const T y = static_cast<T>(conv.y.Tap(at / conv.x.out, tap / conv.x.kernel)) + moves[2 * point * plane + at];
        const T x =
            static_cast<T>(conv.x.Tap(at % conv.x.out, tap % conv.x.kernel)) + moves[(2 * point + 1) * plane + at];
        SetBilinearTaps<T>(image, y, x, mask != nullptr ? mask[point * plane + at] : 1,
                           offsets.data() + kBilinearTaps * tap, weights.data() + kBilinearTaps * tap);
      }
      PixelLoops<T>::Best().blend(conv.window(), channels, {kBilinearTaps, offsets.data(), weights.data()},
                                  in + group * channels, {windows + group * channels, conv.in_channels});
    }
  }
}

template <typename T>
void PackCpu(const KernelContext& ctx, Memory& packed) {
  PackFilter(ctx.team(), OverWindows(ctx.plan<ConvGeometry>(), 1), ctx.Input<T>(kFilter), packed);
}

template <typename T>
void DeformableConvCpu(const KernelContext& ctx) {
  constexpr int64_t kBlockPixels = 384;
  const auto& conv = ctx.plan<ConvGeometry>();
  const int64_t pixels = conv.batch * conv.y.out * conv.x.out;
  const int64_t window = conv.window() * conv.in_channels;
  const Scratch<T> windows(std::min(kBlockPixels, pixels) * window);
  for (int64_t first = 0; first < pixels; first += kBlockPixels) {
    const ConvGeometry block = OverWindows(conv, std::min(kBlockPixels, pixels - first));
    ctx.team().ParallelFor(block.y.in, static_cast<double>(kBilinearTaps * window) * kStreamedElementNs,
                           [&](int64_t begin, int64_t end) {
                             SampleWindows(ctx, first + begin, first + end, windows.data() + begin * window);
                           });
    ChooseConvKernel<T>(block).run(ctx.team(), block,
                                   {windows.data(), ctx.packed<T>(), ctx.Output<T>(0) + first * conv.out_channels});
  }
}

int64_t Flops(const OpContext& ctx) {
  return FlopsOf(2 * static_cast<double>(ctx.OutputShape(0).numel()) *
                 static_cast<double>(ctx.InputShape(kFilter).Product(1, 4)));
}

OpDef DeformableOp(const char* type, const char* doc) {
  return {.type = type,
          .doc = doc,
          .inputs = {{"Input", kImage}, "Offset", {"Filter", kWeight}, {"Mask", kOptional}},
          .outputs = {{"Output", kImage}},
          .parse = Parse,
          .infer_shape = InferShape,
          .flops = Flops,
          .algorithm = GemmAlgorithm,
          .layout = AlwaysChannelsLast,
          .kernels = SCULL_PACKED_FLOAT_KERNELS(DeformableConvCpu, PackCpu)};
}

}  // namespace
}  // namespace deformable_conv

void AddDeformableConvOps(OpRegistry& registry) {
  using namespace deformable_conv;
  registry.Add(DeformableOp("deformable_conv", "A convolution whose taps are moved by Offset and weighted by Mask."));
  registry.Add(DeformableOp("deformable_conv_v1", "deformable_conv without Mask."));
}

}  // namespace scull::core
