// The *_interp ops are one op under several names: the attribute interp_method chooses what it does.
#include "operators/nn/interpolate.h"

#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "framework/op/tile_rule.h"
#include "operators/cpu/resize.h"
#include "operators/nn/interpolate_params.h"
#include "operators/scalar_math.h"
#include "operators/typed_kernels.h"
#include "operators/window.h"
#include "platform/memory/scratch.h"

namespace scull::core {
namespace interpolate {
namespace {

// Sets the plan, and returns the output's shape.
Shape Plan(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  Require(params.axes < 3, "interp_method is trilinear; use the op trilinear_interp_v2");
  Shape shape = ctx.InputOfRank(kX, 2 + params.axes);
  const bool nhwc = params.format.is_nhwc();
  ResizeGeometry resize{.batch = shape[0],
                        .channels = nhwc ? shape.back() : shape[1],
                        .method = params.method,
                        .by_centers = params.by_centers,
                        .rounds = params.align_corners};
  // Only images of rank 4 are moved to channels-last, so each channel of a signal is an image of its own.
  if (params.axes == 1 && !nhwc) resize.batch *= std::exchange(resize.channels, 1);
  const std::span<int64_t> extents(&shape[nhwc ? 1 : 2], params.axes);
  const std::vector<ResizeAxis> axes = PlanAxes(ctx, extents);
  std::ranges::transform(axes, extents.begin(), &ResizeAxis::out);
  resize.x = axes.back();
  if (params.axes == 2) resize.y = axes.front();
  if (shape == ctx.InputShape(kX)) {  // Paddle copies then, whatever the scale.
    resize.method = ResizeMethod::kNearest;
    resize.y.ratio = resize.x.ratio = 1;
  }
  ctx.SetPlan(resize);
  return shape;
}

void InferShape(ShapeContext& ctx) {
  const DataType dtype = ctx.InputType(kX).dtype;
  Require(ctx.params<Params>().method == ResizeMethod::kNearest || dtype == DataType::kFloat32 ||
              dtype == DataType::kFloat64 || dtype == DataType::kUint8,
          "X is {}, which only the nearest method takes; cast it first", NameOf(dtype));
  ctx.SetOutput(0, Plan(ctx));
}

void InferGradientShape(ShapeContext& ctx) {
  ctx.RequireShape(kOutGradient, Plan(ctx));
  InferSameShape(ctx);
}

// In float, and then truncated.
void ResizeBytes(const KernelContext& ctx, const ResizeGeometry& resize) {
  const int64_t outputs = ctx.OutputShape(0).numel();
  const Scratch<float> in(ctx.InputShape(kX).numel());
  const Scratch<float> out(outputs);
  std::copy_n(ctx.Input<uint8_t>(kX), ctx.InputShape(kX).numel(), in.data());
  Resize(ctx.team(), resize, resize.AllLines(), in.data(), out.data());
  std::transform(out.data(), out.data() + outputs, ctx.Output<uint8_t>(0), Convert<uint8_t, float>);
}

void Interpolate(const KernelContext& ctx, LineRange lines) {
  const auto& resize = ctx.plan<ResizeGeometry>();
  const DataType dtype = ctx.InputType(kX).dtype;
  if (resize.method == ResizeMethod::kNearest) {
    ResizeNearest(ctx.team(), resize, lines, dtype, ctx.Input<void>(kX), ctx.Output<void>(0));
  } else if (dtype == DataType::kFloat32) {
    Resize(ctx.team(), resize, lines, ctx.Input<float>(kX), ctx.Output<float>(0));
  } else if (dtype == DataType::kFloat64) {
    Resize(ctx.team(), resize, lines, ctx.Input<double>(kX), ctx.Output<double>(0));
  } else {
    ResizeBytes(ctx, resize);
  }
}

void InterpolateCpu(const KernelContext& ctx) { Interpolate(ctx, ctx.plan<ResizeGeometry>().AllLines()); }

int64_t OutputLine(const OpContext& ctx) {
  return ctx.plan<ResizeGeometry>().x.out * ctx.plan<ResizeGeometry>().channels;
}
LineRange LinesOf(const OpContext& ctx, Tile tile) {
  return {tile.begin / OutputLine(ctx), tile.end / OutputLine(ctx)};
}

constexpr TileRule kTiles{
    // Each tile works out the taps along a line afresh, and blends its first input lines again.
    .grain = [](const OpContext& ctx) { return (ctx.plan<ResizeGeometry>().taps() == 1 ? 1 : 8) * OutputLine(ctx); },
    .reads =
        [](const OpContext& ctx, int /*slot*/, int /*index*/, Tile tile) {
          const auto& resize = ctx.plan<ResizeGeometry>();
          const auto [begin, end] = resize.SourcesOf(LinesOf(ctx, tile));
          return Tile{begin * resize.x.in * resize.channels, end * resize.x.in * resize.channels};
        },
    .run = [](const KernelContext& ctx, Tile tile) { Interpolate(ctx, LinesOf(ctx, tile)); }};

template <typename T>
void InterpolateGradientCpu(const KernelContext& ctx) {
  ResizeGradient(ctx.team(), ctx.plan<ResizeGeometry>(), ctx.Input<T>(kOutGradient), ctx.Output<T>(0));
}

// Those of the direct sum.
int64_t Flops(const OpContext& ctx) {
  const auto& resize = ctx.plan<ResizeGeometry>();
  if (resize.method == ResizeMethod::kNearest) return 0;
  const int64_t taps = resize.taps() * (ctx.params<Params>().axes == 2 ? resize.taps() : 1);
  return FlopsOf(static_cast<double>(2 * taps) *
                 static_cast<double>(resize.batch * resize.channels * resize.y.out * resize.x.out));
}

// Shrinking an image skips pixels.
int64_t Touched(const OpContext& ctx, int slot) {
  if (slot != kX) return kAllElements;
  const auto& resize = ctx.plan<ResizeGeometry>();
  const auto along = [&](const ResizeAxis& axis) { return std::min(axis.in, axis.out * resize.taps()); };
  return resize.batch * resize.channels * along(resize.y) * along(resize.x);
}

void AddInterpolate(OpRegistry& registry, const std::string& type, const char* doc) {
  OpDef op{.type = type,
           .doc = doc,
           .inputs = {{"X", kImage}, {"SizeTensor", kSizes | kList}, {"OutSize", kSizes}, {"Scale", kSizes}},
           .outputs = {{"Out", kImage}},
           .resolve = Resolve,
           .parse = Parse,
           .infer_shape = InferShape,
           .flops = Flops,
           .touched = Touched,
           .layout = ChannelsLastByDataLayout,
           .gradient = type + "_grad",
           .tiles = &kTiles,
           .kernels = {{.dtype = std::nullopt, .run = InterpolateCpu}}};
  registry.Add(op);

  op.type = std::exchange(op.gradient, "");
  op.doc = "The gradient of " + type + ".";
  op.inputs[kX].flags = kShapeOnly;
  op.inputs.emplace_back("Out@GRAD", kImage);
  op.outputs = {{"X@GRAD", kImage}};
  op.infer_shape = InferGradientShape;
  op.flops = [](const OpContext& ctx) { return std::max(Flops(ctx), ctx.InputShape(kOutGradient).numel()); };
  op.tiles = nullptr;
  op.kernels = SCULL_FLOAT_KERNELS(InterpolateGradientCpu);
  registry.Add(std::move(op));
}

}  // namespace
}  // namespace interpolate

void AddInterpolateOps(OpRegistry& registry) {
  using namespace interpolate;
  AddInterpolate(registry, "nearest_interp_v2", "Resizes images by taking the nearest pixel.");
  AddInterpolate(registry, "bilinear_interp_v2", "Resizes images by blending the 2 by 2 nearest pixels.");
  AddInterpolate(registry, "bicubic_interp_v2", "Resizes images by a cubic through the 4 by 4 nearest pixels.");
  AddInterpolate(registry, "linear_interp_v2", "Resizes signals by blending the 2 nearest samples.");
  AddInterpolate(registry, "nearest_interp", "nearest_interp_v2, with one scale for both axes.");
  AddInterpolate(registry, "bilinear_interp", "bilinear_interp_v2, with one scale for both axes.");
  AddInterpolate(registry, "bicubic_interp", "bicubic_interp_v2, with one scale for both axes.");
}

}  // namespace scull::core
