// The *_interp ops are one op under several names: the attribute interp_method chooses what it does.
#include "operators/nn/interpolate.h"

#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "framework/op/tile_rule.h"
#include "operators/cpu/resize.h"
#include "operators/scalar_math.h"
#include "operators/typed_kernels.h"
#include "operators/window.h"
#include "platform/memory/scratch.h"

namespace scull::core {
namespace interpolate {
namespace {

struct Params {
  ImageFormat format;
  ResizeMethod method;
  int axes;  // How many are resized.
  std::vector<int64_t> size;
  std::vector<double> scale;
  bool align_corners;
  bool by_centers;
  bool ratio_from_scale;  // If not, the ratio follows from the sizes even where a scale gave those.
  bool has_scalar_scale;
  bool has_wide_scale;       // Paddle 3 holds it, and multiplies by it, in float64.
  bool centers_lone_output;  // If not, an output of one pixel takes the first.
};

void Resolve(OpDesc& op, Release release) {
  if (!op.attrs.Has("interp_method")) op.attrs.Set("interp_method", op.type.substr(0, op.type.find('_')));
  const bool is_v2 = op.type.find("_v2") != std::string::npos;
  op.attrs.Set("scull.ratio_from_scale", int64_t{is_v2 || release == Release::k3_3 ? 1 : 0});
  op.attrs.Set("scull.has_scalar_scale", int64_t{is_v2 ? 0 : 1});
  op.attrs.Set("scull.has_wide_scale", int64_t{release == Release::k3_3 ? 1 : 0});
  // Of Paddle's kernels only this one does so, and not even its gradient.
  const bool centers = op.type == "linear_interp_v2" && release == Release::k3_3;
  op.attrs.Set("scull.centers_lone_output", int64_t{centers ? 1 : 0});
}

std::any Parse(const Attributes& attrs) {
  constexpr std::array kMethods = {ResizeMethod::kLinear, ResizeMethod::kNearest, ResizeMethod::kCubic,
                                   ResizeMethod::kLinear};
  const int choice = attrs.Choice("interp_method", {"bilinear", "nearest", "bicubic", "linear"});
  Params params{.format = ImageFormat(attrs, "data_layout"),
                .method = kMethods[choice],
                .axes = choice == 3 ? 1 : 2,
                .size = {attrs.Int("out_w", 0)},
                .scale = attrs.Doubles("scale"),
                .align_corners = attrs.Bool("align_corners", true),
                .ratio_from_scale = attrs.Bool("scull.ratio_from_scale", true),
                .has_scalar_scale = attrs.Bool("scull.has_scalar_scale", false),
                .has_wide_scale = attrs.Bool("scull.has_wide_scale", false),
                .centers_lone_output = attrs.Bool("scull.centers_lone_output", false)};
  if (params.axes == 2) params.size.insert(params.size.begin(), attrs.Int("out_h", 0));
  params.by_centers =
      !params.align_corners && (params.method == ResizeMethod::kCubic || attrs.Int("align_mode", 1) == 0);
  return params;
}

// A factor for each resized axis, or none.
std::vector<double> ScalesOf(const ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  if (ctx.HasInput(kSizeList)) return {};
  std::vector<double> scales = ctx.HasInput(kScale) ? ctx.Doubles(kScale) : params.scale;
  if (params.has_scalar_scale && !scales.empty()) scales.resize(1);
  if (scales.size() == 1 && (params.has_scalar_scale || ctx.HasInput(kScale))) scales.push_back(scales[0]);
  if (std::ssize(scales) < params.axes) return {};
  scales.resize(params.axes);
  return std::ranges::all_of(scales, [](double scale) { return scale > 0; }) ? scales : std::vector<double>();
}

// Without a size, the scale gives it. `scale` is 0 if there is none.
ResizeAxis PlanAxis(const Params& params, int64_t in, std::optional<int64_t> size, double scale) {
  const auto old_size = static_cast<float>(in);
  if (!params.has_wide_scale) scale = static_cast<float>(scale);
  const double scaled = params.has_wide_scale ? static_cast<double>(in) * scale : old_size * static_cast<float>(scale);
  ResizeAxis axis{in, size ? *size : static_cast<int64_t>(std::min(scaled, 0x1p50))};
  Require(in > 0, "the image is empty; use a larger input");
  Require(axis.out > 0, "the output would have {} pixels along an axis; give a positive size or scale", axis.out);
  if (axis.out == 1 && (params.align_corners || !params.centers_lone_output)) return axis;
  const auto new_size = static_cast<float>(axis.out);
  axis.ratio = params.align_corners                   ? (old_size - 1) / (new_size - 1)
               : scale > 0 && params.ratio_from_scale ? static_cast<float>(1 / scale)
                                                      : old_size / new_size;
  return axis;
}

// Sets the plan, and returns the output's shape.
Shape Plan(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  Shape shape = ctx.InputOfRank(kX, 2 + params.axes);
  const std::vector<double> scales = ScalesOf(ctx);
  const int size_slot = ctx.HasInput(kSizeList) ? kSizeList : kOutSize;
  const std::vector<int64_t> sizes = ctx.HasInput(size_slot) ? ctx.Ints(size_slot) : params.size;
  Require(std::ssize(sizes) == params.axes, "the output size has {} values; it must have {}", sizes.size(),
          params.axes);

  const bool nhwc = params.format.is_nhwc();
  ResizeGeometry resize{.batch = shape[0],
                        .channels = nhwc ? shape.back() : shape[1],
                        .method = params.method,
                        .by_centers = params.by_centers,
                        .rounds = params.align_corners};
  // Only images of rank 4 are moved to channels-last, so each channel of a signal is an image of its own.
  if (params.axes == 1 && !nhwc) resize.batch *= std::exchange(resize.channels, 1);
  for (int i = 0; i < params.axes; ++i) {
    int64_t& extent = shape[(nhwc ? 1 : 2) + i];
    ResizeAxis& axis = i + 1 == params.axes ? resize.x : resize.y;
    const bool has_size = scales.empty() || ctx.HasInput(size_slot);
    axis = PlanAxis(params, extent, has_size ? std::optional(sizes[i]) : std::nullopt,
                    scales.empty() ? 0 : std::min(scales[i], 0x1p50));
    extent = axis.out;
  }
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
