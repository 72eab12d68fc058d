#include "operators/creation/literal.h"
#include "operators/tensor/moves.h"
#include "operators/tensor/sizes.h"
#include "platform/arithmetic.h"

namespace scull::core {
namespace unfold {
namespace {

// The sliding of the window along one axis.
struct Slide {
  int64_t taps;
  int64_t stride;
  int64_t dilation;
  int64_t before;
  int64_t after;

  int64_t Positions(int64_t size) const {
    const int64_t room = size + before + after - (dilation * (taps - 1) + 1);
    Require(room >= 0, "the window is larger than the padded input's {} pixels; use a larger input",
            size + before + after);
    return room / stride + 1;
  }

  // The positions at which a tap lies inside the input, and the pixel that it is on at the first of them.
  struct Inside {
    int64_t first;
    int64_t count;
    int64_t pixel;
  };
  Inside InsideOf(int64_t size, int64_t tap) const {
    const int64_t shift = tap * dilation - before;
    const int64_t first = CeilDiv(std::max<int64_t>(-shift, 0), stride);
    const int64_t end = std::min(Positions(size), CeilDiv(std::max<int64_t>(size - shift, 0), stride));
    return {first, end - first, first * stride + shift};
  }
};

using Slides = std::array<Slide, 2>;

std::any Parse(const Attributes& attrs) {
  const auto read = [&](const char* name, size_t count, int64_t least) {
    std::vector<int64_t> values = attrs.Ints(name, std::vector(count, least));
    const auto in_range = [&](int64_t value) { return value >= least && value <= INT32_MAX; };
    Require(values.size() == count && std::ranges::all_of(values, in_range), "{} must be {} int32s of at least {}",
            name, count, least);
    return values;
  };
  Require(attrs.Has("kernel_sizes"), "the attribute kernel_sizes is missing");
  const auto taps = read("kernel_sizes", 2, 1);
  const auto strides = read("strides", 2, 1);
  const auto dilations = read("dilations", 2, 1);
  const auto paddings = read("paddings", 4, 0);  // Top, left, bottom, right.
  return Slides{{{taps[0], strides[0], dilations[0], paddings[0], paddings[2]},
                 {taps[1], strides[1], dilations[1], paddings[1], paddings[3]}}};
}

void InferShape(ShapeContext& ctx) {
  const auto& [down, across] = ctx.params<Slides>();
  const Shape& x = ctx.InputOfRank(0, 4);
  ctx.SetOutput(
      0, {x[0], SizeProduct(x[1], down.taps * across.taps), SizeProduct(down.Positions(x[2]), across.Positions(x[3]))});
}

void UnfoldCpu(const KernelContext& ctx) {
  const auto& [down, across] = ctx.params<Slides>();
  const Shape& x = ctx.InputShape(0);
  FillOutput(ctx, 0);
  if (x.numel() == 0) return;
  const Shape from = ctx.InputType(0).Strides();
  const int64_t width = across.Positions(x[3]);
  const int64_t plane = ctx.OutputShape(0)[2];
  const int64_t taps = down.taps * across.taps;
  for (int64_t tap = 0; tap < taps; ++tap) {
    const Slide::Inside rows = down.InsideOf(x[2], tap / across.taps);
    const Slide::Inside columns = across.InsideOf(x[3], tap % across.taps);
    if (rows.count <= 0 || columns.count <= 0) continue;
    const std::array<CopyPlan::Axis, 4> axes = {{{x[0], from[0], x[1] * taps * plane},
                                                 {x[1], from[1], taps * plane},
                                                 {rows.count, from[2] * std::min(down.stride, x[2]), width},
                                                 {columns.count, from[3] * std::min(across.stride, x[3]), 1}}};
    CopyPlan(SizeOf(ctx.InputType(0).dtype), axes, rows.pixel * from[2] + columns.pixel * from[3],
             tap * plane + rows.first * width + columns.first)
        .Run(ctx.team(), ctx.Input<void>(0), ctx.Output<void>(0));
  }
}

}  // namespace
}  // namespace unfold

void AddUnfoldOp(OpRegistry& registry) {
  using namespace unfold;
  registry.Add(MovingOp({.type = "unfold",
                         .doc = "A column for each place of a sliding window over images.",
                         .inputs = {{"X", kImage}},
                         .outputs = {"Y"},
                         .parse = Parse,
                         .infer_shape = InferShape,
                         .touched = TouchesWhatItWrites,
                         .layout = [](const Attributes& /*attrs*/) { return LayoutRule::kAnyToPlain; }},
                        UnfoldCpu));
}

}  // namespace scull::core
