#include "framework/op_context.h"
#include "framework/op_registry.h"
#include "operators/cpu/parallel.h"
#include "operators/window.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/nn/interpolate.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"
#include "platform/scratch.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {

void GatherPixels(int64_t pixels, int64_t channels, const int64_t* sources, const float* in, float* out) {
  for (int64_t x = 0; x < pixels; ++x, out += channels) {
    const float* from = in + sources[x] * channels;
    ForEachVector(channels, [&](auto at) HWY_ATTR { at.Store(at.Load(from), out); });
  }
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(GatherPixels);

namespace {

enum { kX, kSizeList, kOutSize, kScale };

struct Params {
  ImageFormat format;
  std::vector<int64_t> size;
  std::vector<double> scale;
  bool align_corners;
};

struct Axis {
  int64_t in;
  int64_t out;
  float ratio = 0;
  double rounding = 0;

  // In float, as Paddle does: the rounding decides which pixel is taken.
  int64_t Source(int64_t index) const {
    const double position = static_cast<double>(ratio * static_cast<float>(index)) + rounding;
    return static_cast<int64_t>(std::min(position, static_cast<double>(in - 1)));
  }
};

struct Plan {
  ImageSize in;
  std::array<Axis, 2> axes;
};

std::any Parse(const Attributes& attrs) {
  attrs.Choice("interp_method", {"nearest"});
  return Params{ImageFormat(attrs, "data_layout"),
                {attrs.Int("out_h", 0), attrs.Int("out_w", 0)},
                attrs.Doubles("scale"),
                attrs.Bool("align_corners", true)};
}

void InferShape(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  const ImageSize in = params.format.SizeOf(ctx.InputOfRank(kX, 4));
  Require(in.height > 0 && in.width > 0, "the image is empty; use a larger input");
  std::vector<double> scale;
  if (!ctx.HasInput(kSizeList)) scale = ctx.HasInput(kScale) ? ctx.Doubles(kScale) : params.scale;
  if (scale.size() == 1 && ctx.HasInput(kScale)) scale.push_back(scale[0]);
  const bool scaled = scale.size() >= 2 && scale[0] > 0 && scale[1] > 0;
  const int size_slot = ctx.HasInput(kSizeList) ? kSizeList : kOutSize;
  const std::vector<int64_t> size = ctx.HasInput(size_slot) ? ctx.Ints(size_slot) : params.size;
  Require(size.size() == 2, "the output size has {} values; it must have 2", size.size());

  Plan plan{in, {Axis{in.height, size[0]}, Axis{in.width, size[1]}}};
  for (const int i : {0, 1}) {
    Axis& axis = plan.axes[i];
    const auto own_size = static_cast<float>(axis.in);
    const float factor = scaled ? static_cast<float>(scale[i]) : 0;
    if (scaled && !ctx.HasInput(size_slot)) axis.out = static_cast<int64_t>(std::min(own_size * factor, 0x1p50F));
    Require(axis.out > 0, "the output would have {} pixels along an axis; give a positive size or scale", axis.out);
    const auto new_size = static_cast<float>(axis.out);
    if (axis.out > 1)
      axis.ratio = params.align_corners ? (own_size - 1) / (new_size - 1)
                   : factor > 0         ? 1 / factor
                                        : own_size / new_size;
    axis.rounding = params.align_corners ? 0.5 : 0;
  }
  if (plan.axes[0].out == in.height && plan.axes[1].out == in.width) plan.axes[0].ratio = plan.axes[1].ratio = 1;
  ctx.SetOutput(0, params.format.ShapeOf({in.batch, in.channels, plan.axes[0].out, plan.axes[1].out}));
  ctx.SetPlan(plan);
}

void NearestCpu(const KernelContext& ctx) {
  if (ctx.OutputShape(0).numel() == 0) return;
  const auto& plan = ctx.plan<Plan>();
  const Axis& y = plan.axes[0];
  const Axis& x = plan.axes[1];
  const Scratch<int64_t> sources(x.out);
  for (int64_t i = 0; i < x.out; ++i) sources.data()[i] = x.Source(i);
  const int64_t channels = plan.in.channels;
  const int64_t line_floats = x.out * channels;
  ctx.team().ParallelFor(
      plan.in.batch * y.out, static_cast<double>(line_floats) * kStreamedElementNs, [&](int64_t begin, int64_t end) {
        for (int64_t line = begin; line < end; ++line) {
          const float* in = ctx.Input(kX) + (line / y.out * y.in + y.Source(line % y.out)) * x.in * channels;
          HWY_DYNAMIC_DISPATCH(GatherPixels)(x.out, channels, sources.data(), in, ctx.Output(0) + line * line_floats);
        }
      });
}

}  // namespace

void AddInterpolateOps(OpRegistry& registry) {
  registry.Add({.type = "nearest_interp_v2",
                .doc = "Resizes images by taking the nearest pixel.",
                .inputs = {{"X", kImage}, {"SizeTensor", kSizes | kList}, {"OutSize", kSizes}, {"Scale", kSizes}},
                .outputs = {{"Out", kImage}},
                .parse = Parse,
                .infer_shape = InferShape,
                .flops = NoFlops,
                .layout = [](const Attributes& attrs) { return ImageFormat(attrs, "data_layout").layout(); },
                .kernels = {{.run = NearestCpu}}});
}

}  // namespace scull::core
#endif
