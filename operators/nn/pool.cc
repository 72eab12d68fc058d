#include "framework/op_context.h"
#include "framework/op_registry.h"
#include "operators/cpu/pooling.h"

namespace scull::core {
namespace {

struct Params {
  WindowParams window;
  std::vector<int64_t> size;  // Of the window, or of the output if adaptive.
  bool is_max;
  bool global;
  bool adaptive;
  bool ceil_mode;
  PoolDivisor divisor;
};

void Resolve(OpDesc& op, Release release) {
  op.attrs.Set("scull.divides_by_window", int64_t{release == Release::k1_8 ? 1 : 0});
}

std::any Parse(const Attributes& attrs) {
  const bool global = attrs.Bool("global_pooling", false);
  const PoolDivisor inclusive =
      attrs.Bool("scull.divides_by_window", false) ? PoolDivisor::kWholeWindow : PoolDivisor::kPixelsInPaddedImage;
  Require(global || attrs.Has("ksize"), "the attribute ksize is missing");
  return Params{.window = WindowParams(attrs),
                .size = global ? std::vector<int64_t>() : ParsePair(attrs, "ksize", 1, 1),
                .is_max = attrs.Choice("pooling_type", {"max", "avg"}) == 0,
                .global = global,
                .adaptive = attrs.Bool("adaptive", false),
                .ceil_mode = attrs.Bool("ceil_mode", false),
                .divisor = attrs.Bool("exclusive", true) ? PoolDivisor::kPixelsInImage : inclusive};
}

WindowAxis PlanAxis(const Params& params, int axis, int64_t in) {
  Require(in > 0, "the image is empty; use a larger input");
  if (params.global) {
    return {
        .in = in, .out = params.adaptive ? in : 1, .kernel = in, .stride = params.window.Along(axis, in, in).stride};
  }
  WindowAxis window = params.window.Along(axis, in, params.size[axis]);
  if (params.adaptive) {
    window.out = params.size[axis];
    return window;
  }
  // The division rounds towards zero, as Paddle's does: a window one larger than the image still gives an output.
  const int64_t slack = in + window.pad_before + window.pad_after - window.kernel;
  window.out = (slack + (params.ceil_mode ? window.stride - 1 : 0)) / window.stride + 1;
  Require(window.out > 0, "the image has {} pixels along an axis, too few for a window of {}; use a larger input", in,
          window.kernel);
  return window;
}

void InferShape(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  const ImageSize in = params.window.format.SizeOf(ctx.InputOfRank(0, 4));
  // For a maximum Paddle sizes the output adaptively, but slides an ordinary window. Its layers use another op there.
  const bool adaptive = params.adaptive && !params.is_max;
  const PoolGeometry pool{
      in.batch, in.channels,   PlanAxis(params, 0, in.height), PlanAxis(params, 1, in.width), params.is_max,
      adaptive, params.divisor};
  ctx.SetOutput(0, params.window.format.ShapeOf({in.batch, in.channels, pool.y.out, pool.x.out}));
  ctx.SetPlan(pool);
}

void PoolCpu(const KernelContext& ctx) { Pool(ctx.team(), ctx.plan<PoolGeometry>(), ctx.Input(0), ctx.Output(0)); }

}  // namespace

void AddPoolOp(OpRegistry& registry) {
  registry.Add({.type = "pool2d",
                .doc = "The maximum or average over windows: sliding, adaptive or global.",
                .inputs = {{"X", kImage}},
                .outputs = {{"Out", kImage}},
                .resolve = Resolve,
                .parse = Parse,
                .infer_shape = InferShape,
                .flops = [](const OpContext& ctx) { return ctx.InputShape(0).numel(); },
                .layout = [](const Attributes& attrs) { return ImageFormat(attrs, "data_format").layout(); },
                .kernels = {{.run = PoolCpu}}});
}

}  // namespace scull::core
