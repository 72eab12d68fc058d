// Ops that reorder axes, or parts of axes.
#include "operators/tensor/moves.h"
#include "operators/tensor/sizes.h"

namespace scull::core {
namespace transpose {
namespace {

enum { kOut, kXShape };

Shape AxisOrder(const ShapeContext& ctx) {
  const Shape& x = ctx.InputShape(0);
  const Shape given(ctx.params<std::vector<int64_t>>());
  Shape order;
  for (const int64_t axis : given) order.push_back(x.ResolveAxis(axis));
  const auto is_named = [&](int64_t axis) { return std::ranges::count(order, axis) == 1; };
  Require(order.rank() == x.rank() && std::ranges::all_of(order, is_named),
          "the order is {} but the input has {} axes; it must name each once", given, x.rank());
  return order;
}

void SetPermuted(ShapeContext& ctx, const Shape& order) {
  Box from(ctx.InputType(0));
  from.Permute(order);
  ctx.SetOutput(kOut, from.sizes());
  SetMove(ctx, from, Box(ctx.OutputType(kOut)));
}

void InferTranspose(ShapeContext& ctx) {
  SetPermuted(ctx, AxisOrder(ctx));
  SetXShape(ctx, kXShape);
}

void InferTransposeGradient(ShapeContext& ctx) {
  const Shape order = AxisOrder(ctx);
  Shape inverse = order;
  for (int axis = 0; axis < order.rank(); ++axis) inverse[static_cast<int>(order[axis])] = axis;
  SetPermuted(ctx, inverse);
}

// From N, H, W, C to N, C, H, W, a channels-last output is the input as it lies, and its readers likely want it so.
LayoutRule TransposeLayout(const Attributes& attrs) {
  return attrs.Ints("axis") == std::vector<int64_t>{0, 3, 1, 2} ? LayoutRule::kAnyToChannelsLast
                                                                : LayoutRule::kAnyToPlain;
}

// The shuffles are written for NCHW, and see NHWC tensors through a turned box.
struct Shuffle {
  int64_t factor;
  bool is_nhwc;

  static Shuffle Parse(const Attributes& attrs, const char* name) {
    const Shuffle shuffle{attrs.Int(name, 1), attrs.Choice("data_format", {"NCHW", "NHWC"}) == 1};
    Require(shuffle.factor > 0 && shuffle.factor <= INT32_MAX, "{} is {}; it must be a positive int32", name,
            shuffle.factor);
    return shuffle;
  }

  Box Image(const TensorType& type) const { return is_nhwc ? Box(type).Permute({0, 3, 1, 2}) : Box(type); }

  Box Input(const ShapeContext& ctx) const {
    ctx.InputOfRank(0, 4);
    return Image(ctx.InputType(0));
  }

  Box SetOutput(const ShapeContext& ctx, const Shape& nchw) const {
    ctx.SetOutput(kOut, is_nhwc ? Shape{nchw[0], nchw[2], nchw[3], nchw[1]} : nchw);
    return Image(ctx.OutputType(kOut));
  }

  // Both give [N, C, H, factor, W, factor]: one of [N, C * factor², H, W], and one of [N, C, H * factor, W * factor].
  Box CellsOfDeep(Box deep) const {
    deep.Split(1, deep.size(1) / (factor * factor), factor * factor).Split(2, factor, factor);
    return deep.Permute({0, 1, 4, 2, 5, 3});
  }
  Box CellsOfWide(Box wide) const {
    wide.Split(3, wide.size(3) / factor, factor);
    return wide.Split(2, wide.size(2) / factor, factor);
  }
};

int64_t DivideExactly(int64_t size, int64_t divisor, const char* what) {
  Require(size % divisor == 0, "the {} is {}; it must be a multiple of {}", what, size, divisor);
  return size / divisor;
}

void InferPixelShuffle(ShapeContext& ctx) {
  const auto& shuffle = ctx.params<Shuffle>();
  const int64_t factor = shuffle.factor;
  const Box in = shuffle.Input(ctx);
  const Box out = shuffle.SetOutput(ctx, {in.size(0), DivideExactly(in.size(1), factor * factor, "number of channels"),
                                          SizeProduct(in.size(2), factor), SizeProduct(in.size(3), factor)});
  SetMove(ctx, shuffle.CellsOfDeep(in), shuffle.CellsOfWide(out));
}

void InferPixelUnshuffle(ShapeContext& ctx) {
  const auto& shuffle = ctx.params<Shuffle>();
  const int64_t factor = shuffle.factor;
  const Box in = shuffle.Input(ctx);
  const Box out =
      shuffle.SetOutput(ctx, {in.size(0), SizeProduct(in.size(1), factor * factor),
                              DivideExactly(in.size(2), factor, "height"), DivideExactly(in.size(3), factor, "width")});
  SetMove(ctx, shuffle.CellsOfWide(in), shuffle.CellsOfDeep(out));
}

void InferChannelShuffle(ShapeContext& ctx) {
  const auto& shuffle = ctx.params<Shuffle>();
  Box in = shuffle.Input(ctx);
  Box out = shuffle.SetOutput(ctx, in.sizes());
  const int64_t group_size = DivideExactly(in.size(1), shuffle.factor, "number of channels");
  SetMove(ctx, in.Split(1, shuffle.factor, group_size).Permute({0, 2, 1, 3, 4}),
          out.Split(1, group_size, shuffle.factor));
}

}  // namespace
}  // namespace transpose

void AddTransposeOps(OpRegistry& registry) {
  using namespace transpose;
  for (const char* type : {"transpose", "transpose2"}) {
    OpDef op = MovingOp({.type = type,
                         .doc = "Puts the axes in another order.",
                         .inputs = {{"X", kImage}},
                         .outputs = {{"Out", kImage}, {"XShape", kOptional}},
                         .parse = [](const Attributes& attrs) { return std::any(attrs.Ints("axis")); },
                         .infer_shape = InferTranspose,
                         .layout = TransposeLayout});
    OpDef gradient = GradientOf(op, InferTransposeGradient, MovesCpu);
    op.role = gradient.role = Role::kLayout;
    gradient.inputs[0].flags |= kImage;
    gradient.layout = [](const Attributes& /*attrs*/) { return LayoutRule::kAnyToPlain; };
    registry.Add(std::move(gradient));
    registry.Add(std::move(op));
  }
  registry.Add(ImageOp(
      "pixel_shuffle", "Spreads groups of channels over squares of pixels.",
      [](const Attributes& attrs) { return std::any(Shuffle::Parse(attrs, "upscale_factor")); }, InferPixelShuffle));
  registry.Add(ImageOp(
      "pixel_unshuffle", "Gathers squares of pixels into groups of channels.",
      [](const Attributes& attrs) { return std::any(Shuffle::Parse(attrs, "downscale_factor")); },
      InferPixelUnshuffle));
  registry.Add(ImageOp(
      "channel_shuffle", "Interleaves groups of channels.",
      [](const Attributes& attrs) { return std::any(Shuffle::Parse(attrs, "groups")); }, InferChannelShuffle));
  registry.Add(ImageOp(
      "shuffle_channel", "channel_shuffle, under its older name.",
      [](const Attributes& attrs) { return std::any(Shuffle::Parse(attrs, "group")); }, InferChannelShuffle));
}

}  // namespace scull::core
