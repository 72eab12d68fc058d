#include <limits>

#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/cpu/pooling.h"
#include "operators/image_tiles.h"
#include "operators/nn/pool.h"
#include "operators/scalar_math.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace pooling {
namespace {

struct Params {
  WindowParams window;
  std::vector<int64_t> size;  // Of the window, or of the output if adaptive.
  bool is_max;
  bool global;
  bool adaptive;
  bool ceil_mode;
  PoolDivisor divisor;
  bool with_index = false;
};

void Resolve(OpDesc& op, Release release) {
  op.attrs.Set("scull.divides_by_window", int64_t{release == Release::k1_8 ? 1 : 0});
}

bool IsMax(const Attributes& attrs) { return attrs.Choice("pooling_type", {"max", "avg"}) == 0; }

// An average needs no Out, which then need not be kept.
void ResolveGradient(OpDesc& op, Release release) {
  Resolve(op, release);
  if (!IsMax(op.attrs)) op.inputs.erase("Out");
}

Params ParseParams(const Attributes& attrs) {
  const bool global = attrs.Bool("global_pooling", false);
  const PoolDivisor inclusive =
      attrs.Bool("scull.divides_by_window", false) ? PoolDivisor::kWholeWindow : PoolDivisor::kPixelsInPaddedImage;
  Require(global || attrs.Has("ksize"), "the attribute ksize is missing");
  Require(ParsePair(attrs, "dilations", 1, 1) == std::vector<int64_t>{1, 1},
          "dilated pooling is not supported; export the model with dilations of 1");
  return {.window = WindowParams(attrs),
          .size = global ? std::vector<int64_t>() : ParsePair(attrs, "ksize", 1, 1),
          .is_max = IsMax(attrs),
          .global = global,
          .adaptive = attrs.Bool("adaptive", false),
          .ceil_mode = attrs.Bool("ceil_mode", false),
          .divisor = attrs.Bool("exclusive", true) ? PoolDivisor::kPixelsInImage : inclusive};
}

std::any Parse(const Attributes& attrs) { return ParseParams(attrs); }

// Paddle's layers also write some of pool2d's attributes, which this op does not have.
std::any ParseWithIndex(const Attributes& attrs) {
  Attributes own = attrs;
  for (const char* name : {"pooling_type", "padding_algorithm", "data_format"}) own.Erase(name);
  Params params = ParseParams(own);
  params.with_index = true;
  return params;
}

// Only Paddle 3 has ceil_mode there.
void ResolveWithIndex(OpDesc& op, Release release) {
  if (release != Release::k3_3) op.attrs.Erase("ceil_mode");
}

WindowAxis PlanAxis(const Params& params, int axis, int64_t in) {
  Require(in > 0, "the image is empty; use a larger input");
  WindowAxis window = params.window.Along(axis, in, params.global ? in : params.size[axis]);
  if (params.global || params.adaptive) {
    window.pad_before = window.pad_after = 0;
    window.out = params.adaptive ? window.kernel : 1;
    return window;
  }
  // The division rounds towards zero, as Paddle's does: a window one larger than the image still gives an output.
  const int64_t slack = in + window.pad_before + window.pad_after - window.kernel;
  window.out = (slack + (params.ceil_mode ? window.stride - 1 : 0)) / window.stride + 1;
  Require(window.out > 0, "the image has {} pixels along an axis, too few for a window of {}; use a larger input", in,
          window.kernel);
  return window;
}

// Sets the plan, and returns the output's shape.
Shape Plan(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  const ImageSize in = params.window.format.SizeOf(ctx.InputOfRank(kX, 4));
  // For a maximum pool2d sizes the output adaptively, but slides an ordinary window. Paddle's layers never ask that.
  const bool adaptive = params.adaptive && (!params.is_max || params.with_index);
  const PoolGeometry pool{
      in.batch, in.channels,   PlanAxis(params, 0, in.height), PlanAxis(params, 1, in.width), params.is_max,
      adaptive, params.divisor};
  ctx.SetPlan(pool);
  return params.window.format.ShapeOf({in.batch, in.channels, pool.y.out, pool.x.out});
}

void InferWithIndexShape(ShapeContext& ctx) {
  const Shape out = Plan(ctx);
  Require(ctx.InputShape(kX).Product(2, 4) <= std::numeric_limits<int32_t>::max(),
          "the image has too many pixels for Mask to number; use a smaller input");
  ctx.SetOutput(kOut, out);
  ctx.SetOutput(kMask, out, DataType::kInt32);
}

void InferGradientShape(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  const Shape out = Plan(ctx);
  Require(ctx.HasInput(kResult) || !params.is_max, "its input Out is missing");
  Require(!params.with_index || ctx.InputType(kResult).dtype == DataType::kInt32, "Mask must be int32");
  for (const int slot : {kResult, kOutGradient}) ctx.RequireShape(slot, out);
  InferSameShape(ctx);
}

template <typename T>
void PoolCpu(const KernelContext& ctx) {
  const auto& pool = ctx.plan<PoolGeometry>();
  Pool(ctx.team(), pool, 0, pool.batch * pool.y.out, ctx.Input<T>(kX), ctx.Output<T>(kOut));
}

int64_t InputLine(const OpContext& ctx) { return ctx.plan<PoolGeometry>().x.in * ctx.plan<PoolGeometry>().channels; }
int64_t OutputLine(const OpContext& ctx) { return ctx.plan<PoolGeometry>().x.out * ctx.plan<PoolGeometry>().channels; }

constexpr TileRule kTiles{.grain =
                              [](const OpContext& ctx) {
                                const auto& pool = ctx.plan<PoolGeometry>();
                                return (pool.adaptive ? pool.y.out : 1) * OutputLine(ctx);
                              },
                          .reads =
                              [](const OpContext& ctx, int slot, int index, Tile tile) {
                                const auto& pool = ctx.plan<PoolGeometry>();
                                if (pool.adaptive)
                                  return MatchingParts(ctx, slot, index, tile, pool.y.out * OutputLine(ctx));
                                return UnderWindows(pool.y, tile.begin / OutputLine(ctx), tile.end / OutputLine(ctx),
                                                    InputLine(ctx));
                              },
                          .run =
                              [](const KernelContext& ctx, Tile tile) {
                                Pool(ctx.team(), ctx.plan<PoolGeometry>(), tile.begin / OutputLine(ctx),
                                     tile.size() / OutputLine(ctx), ctx.Input(kX), ctx.Output(kOut));
                              }};

template <typename T>
PoolGradientOperands<T> GradientOperands(const KernelContext& ctx) {
  return {ctx.Input<T>(kX), ctx.Input<T>(kResult), ctx.Input<T>(kOutGradient), ctx.Output<T>(0)};
}

template <typename T>
void PoolGradientCpu(const KernelContext& ctx) {
  PoolGradient(ctx.team(), ctx.plan<PoolGeometry>(), GradientOperands<T>(ctx));
}

// The lines of the forward op's output whose gradients make one grain: one, if the windows tile the images exactly.
int64_t LinesInGrain(const PoolGeometry& pool) {
  return pool.TilesItsInput() && pool.y.out * pool.y.kernel == pool.y.in ? 1 : pool.y.out;
}

int64_t GradientGrain(const OpContext& ctx) {
  const auto& pool = ctx.plan<PoolGeometry>();
  return pool.y.in * LinesInGrain(pool) / pool.y.out * InputLine(ctx);
}

constexpr TileRule kGradientTiles{
    .grain = GradientGrain,
    .reads = [](const OpContext& ctx, int slot, int index,
                Tile tile) { return MatchingParts(ctx, slot, index, tile, GradientGrain(ctx)); },
    .run =
        [](const KernelContext& ctx, Tile tile) {
          const auto& pool = ctx.plan<PoolGeometry>();
          PoolGradientOfLines(pool, tile.begin / GradientGrain(ctx) * LinesInGrain(pool),
                              tile.end / GradientGrain(ctx) * LinesInGrain(pool), GradientOperands<float>(ctx));
        }};

// Numbers the first pixel of the window that holds each channel's maximum or a NaN, or gives -1 if none does.
template <typename T>
void LocateMaxima(const PoolGeometry& pool, int64_t out_pixel, const T* in, const T* maxima, int32_t* mask) {
  const int64_t line = out_pixel / pool.x.out;
  const PoolSpan rows = pool.SpanAt(pool.y, line % pool.y.out);
  const PoolSpan columns = pool.SpanAt(pool.x, out_pixel % pool.x.out);
  const T* image = in + line / pool.y.out * pool.y.in * pool.x.in * pool.channels;
  std::fill_n(mask, pool.channels, -1);
  for (int64_t y = rows.end - 1; y >= rows.begin; --y) {
    for (int64_t x = columns.end - 1; x >= columns.begin; --x) {
      const int64_t pixel = y * pool.x.in + x;
      for (int64_t c = 0; c < pool.channels; ++c) {
        const T value = image[pixel * pool.channels + c];
        if (value == maxima[c] || IsNaN(value)) mask[c] = static_cast<int32_t>(pixel);
      }
    }
  }
}

template <typename T>
void PoolWithIndexCpu(const KernelContext& ctx) {
  PoolCpu<T>(ctx);
  const auto& pool = ctx.plan<PoolGeometry>();
  const int64_t elements = ctx.OutputShape(kOut).numel();
  if (!ctx.HasOutput(kMask) || elements == 0) return;
  const int64_t pixels = elements / pool.channels;
  const double pixel_ns = static_cast<double>(ctx.InputShape(kX).numel()) / static_cast<double>(pixels);
  ctx.team().ParallelFor(pixels, pixel_ns, [&](int64_t begin, int64_t end) {
    for (int64_t pixel = begin; pixel < end; ++pixel) {
      LocateMaxima(pool, pixel, ctx.Input<T>(kX), ctx.Output<T>(kOut) + pixel * pool.channels,
                   ctx.Output<int32_t>(kMask) + pixel * pool.channels);
    }
  });
}

template <typename T>
void PoolWithIndexGradientCpu(const KernelContext& ctx) {
  const auto& pool = ctx.plan<PoolGeometry>();
  if (pool.channels == 0) return;
  const int64_t pixels = pool.y.in * pool.x.in;
  const int64_t outputs = pool.y.out * pool.x.out * pool.channels;
  ctx.team().ParallelFor(pool.batch, 2 * static_cast<double>(outputs), [&](int64_t begin, int64_t end) {
    const int32_t* mask = ctx.Input<int32_t>(kResult);
    const T* gradients = ctx.Input<T>(kOutGradient);
    for (int64_t n = begin; n < end; ++n) {
      T* image = ctx.Output<T>(0) + n * pixels * pool.channels;
      std::fill_n(image, pixels * pool.channels, T{0});
      for (int64_t i = n * outputs; i < (n + 1) * outputs; ++i) {
        Require(mask[i] >= -1 && mask[i] < pixels, "Mask holds {}; it must number one of the image's {} pixels",
                mask[i], pixels);
        if (mask[i] >= 0) image[mask[i] * pool.channels + i % pool.channels] += gradients[i];
      }
    }
  });
}

// One for each element that some window takes.
int64_t Flops(const OpContext& ctx) {
  const auto& pool = ctx.plan<PoolGeometry>();
  if (pool.adaptive) return ctx.InputShape(kX).numel();
  return pool.batch * pool.channels * pool.y.PixelsTaken() * pool.x.PixelsTaken();
}

int64_t Touched(const OpContext& ctx, int slot) { return slot == kX ? Flops(ctx) : kAllElements; }

// Only a maximum's gradient looks at the forward op's tensors.
int64_t TouchedByGradient(const OpContext& ctx, int slot) {
  return slot == kOutGradient || ctx.plan<PoolGeometry>().is_max ? Touched(ctx, slot) : 0;
}

}  // namespace
}  // namespace pooling

void AddPoolOps(OpRegistry& registry) {
  using namespace pooling;
  registry.Add({.type = "pool2d",
                .doc = "The maximum or average over windows: sliding, adaptive or global.",
                .inputs = {{"X", kImage}},
                .outputs = {{"Out", kImage}},
                .resolve = Resolve,
                .parse = Parse,
                .infer_shape = [](ShapeContext& ctx) { ctx.SetOutput(kOut, Plan(ctx)); },
                .flops = Flops,
                .touched = Touched,
                .layout = ChannelsLastByDataFormat,
                .gradient = "pool2d_grad",
                .tiles = &kTiles,
                .kernels = SCULL_FLOAT_KERNELS(PoolCpu)});
  registry.Add({.type = "pool2d_grad",
                .doc = "The gradient of pool2d. Of equal maxima, the first gets it.",
                .inputs = {{"X", kImage}, {"Out", kOptional | kImage}, {"Out@GRAD", kImage}},
                .outputs = {{"X@GRAD", kImage}},
                .resolve = ResolveGradient,
                .parse = Parse,
                .infer_shape = InferGradientShape,
                .touched = TouchedByGradient,
                .layout = ChannelsLastByDataFormat,
                .tiles = &kGradientTiles,
                .kernels = SCULL_FLOAT_KERNELS(PoolGradientCpu)});
  registry.Add({.type = "max_pool2d_with_index",
                .doc = "The maximum over windows, and the number of the pixel that holds it.",
                .inputs = {{"X", kImage}},
                .outputs = {{"Out", kImage}, {"Mask", kOptional | kImage}},
                .resolve = ResolveWithIndex,
                .parse = ParseWithIndex,
                .infer_shape = InferWithIndexShape,
                .flops = Flops,
                .touched = Touched,
                .layout = AlwaysChannelsLast,
                .gradient = "max_pool2d_with_index_grad",
                .kernels = SCULL_FLOAT_KERNELS(PoolWithIndexCpu)});
  registry.Add({.type = "max_pool2d_with_index_grad",
                .doc = "The gradient of max_pool2d_with_index.",
                .inputs = {{"X", kShapeOnly}, {"Mask", kAnyType | kImage}, {"Out@GRAD", kImage}},
                .outputs = {{"X@GRAD", kImage}},
                .resolve = ResolveWithIndex,
                .parse = ParseWithIndex,
                .infer_shape = InferGradientShape,
                .layout = AlwaysChannelsLast,
                .kernels = SCULL_FLOAT_KERNELS(PoolWithIndexGradientCpu)});
}

}  // namespace scull::core
