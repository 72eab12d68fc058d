// Ops whose output is, along each axis, a few stretches of the input: pads, flips and rolls.
#include "framework/program/autodiff/gradient_builder.h"
#include "operators/creation/literal.h"
#include "operators/tensor/moves.h"

namespace scull::core {
namespace pad {
namespace {

using Ints = std::vector<int64_t>;

// `count` elements from `from`, a step apart, that go to consecutive places from `to`.
struct Stretch {
  int64_t to;
  int64_t count;
  int64_t from;
  int64_t step = 1;
};
using Stretches = std::vector<Stretch>;

// Lists a copy for each way to take one stretch from every axis from `axis` on.
void ListCopies(const std::vector<Stretches>& axes, int axis, const Box& from, const Box& to, DataType dtype,
                Moves& moves) {
  if (axis == std::ssize(axes)) return moves.list.push_back({from.CopyTo(to, dtype)});
  for (const Stretch& stretch : axes[axis]) {
    if (stretch.count <= 0) continue;
    ListCopies(axes, axis + 1, Box(from).Cut(axis, stretch.from, stretch.count, stretch.step),
               Box(to).Cut(axis, stretch.to, stretch.count), dtype, moves);
  }
}

enum class Mode { kConstant, kReflect, kEdge, kCircular };

struct Padding {
  Ints amounts;  // Before and after, for each axis. Negative ones crop.
  Mode mode;
  Number value;
};

std::any ParsePad(const Attributes& attrs) {
  return Padding{attrs.Ints("paddings"), Mode::kConstant, NumberAttribute(attrs, "pad_value")};
}

Ints SpatialAmounts(const Attributes& attrs, size_t count) {
  Ints amounts = attrs.Ints("paddings");
  Require(amounts.size() == count, "there are {} paddings; there must be {}", amounts.size(), count);
  return amounts;
}

Ints WithBatchAndChannels(Ints amounts, bool channels_last) {
  amounts.insert(channels_last ? amounts.end() : amounts.begin(), 2, 0);
  amounts.insert(amounts.begin(), 2, 0);
  return amounts;
}

std::any ParsePad2d(const Attributes& attrs) {
  return Padding{WithBatchAndChannels(SpatialAmounts(attrs, 4), attrs.Choice("data_format", {"NCHW", "NHWC"}) == 1),
                 static_cast<Mode>(attrs.Choice("mode", {"constant", "reflect", "edge"})),
                 NumberAttribute(attrs, "pad_value")};
}

std::any ParsePad3d(const Attributes& attrs) {
  const Ints given = SpatialAmounts(attrs, 6);  // From the last axis.
  return Padding{WithBatchAndChannels({given[4], given[5], given[2], given[3], given[0], given[1]},
                                      attrs.Choice("data_format", {"NCDHW", "NDHWC"}) == 1),
                 static_cast<Mode>(attrs.Choice("mode", {"constant", "reflect", "replicate", "circular"})),
                 NumberAttribute(attrs, "value")};
}

Stretches PaddedAxis(int64_t size, int64_t before, int64_t after, Mode mode) {
  const int64_t widest = std::max(before, after);
  Require(mode == Mode::kConstant || widest <= 0 ||
              (mode == Mode::kEdge ? size > 0 : widest <= (mode == Mode::kReflect ? size - 1 : size)),
          "an axis of {} elements is too short for a padding of {} in this mode; pad less", size, widest);
  Stretches stretches = {{before, size, 0}};
  if (mode == Mode::kReflect) stretches = {stretches[0], {0, before, before, -1}, {before + size, after, size - 2, -1}};
  if (mode == Mode::kEdge) stretches = {stretches[0], {0, before, 0, 0}, {before + size, after, size - 1, 0}};
  if (mode == Mode::kCircular) stretches = {stretches[0], {0, before, size - before}, {before + size, after, 0}};
  for (Stretch& stretch : stretches) {
    const int64_t cropped = std::max<int64_t>(-stretch.to, 0);
    stretch = {stretch.to + cropped, std::min(stretch.count, before + size + after - stretch.to) - cropped,
               stretch.from + cropped * stretch.step, stretch.step};
  }
  return stretches;
}

// The gradient of a constant padding is the opposite padding, with zeros.
template <int kSign>
void InferPad(ShapeContext& ctx) {
  const auto& padding = ctx.params<Padding>();
  const TensorType& x = ctx.InputType(0);
  Require(std::ssize(padding.amounts) == 2 * x.shape.rank(),
          "the paddings are for {} dimensions but X has {}; they must be as many",
          static_cast<double>(padding.amounts.size()) / 2, x.shape.rank());
  for (const int64_t amount : padding.amounts) {
    Require(amount >= INT32_MIN && amount <= INT32_MAX, "a padding is {}; it must fit int32", amount);
  }
  Shape out = x.shape;
  std::vector<Stretches> axes;
  for (int axis = 0; axis < out.rank(); ++axis) {
    const int64_t before = kSign * padding.amounts[2 * axis];
    const int64_t after = kSign * padding.amounts[2 * axis + 1];
    axes.push_back(PaddedAxis(out[axis], before, after, padding.mode));
    out[axis] += before + after;
  }
  ctx.SetOutput(0, out);
  Moves moves;
  if (padding.mode == Mode::kConstant) moves.background = kSign > 0 ? ElementBits(padding.value, x.dtype) : 0;
  ListCopies(axes, 0, Box(x), Box(ctx.OutputType(0)), x.dtype, moves);
  ctx.SetPlan(std::move(moves));
}

void MakeSpatialGradient(GradientBuilder& builder) {
  const OpDesc& op = builder.forward();
  Require(
      op.attrs.String("mode", "constant") == "constant" && !op.inputs.contains("Paddings") && op.tensor_attrs.empty(),
      "scull has its gradient only for a constant padding of fixed sizes; train only the layers after it");
  const auto padding = std::any_cast<Padding>(op.type == "pad2d" ? ParsePad2d(op.attrs) : ParsePad3d(op.attrs));
  builder.Emit({.type = "pad_grad",
                .inputs = {{"X", op.inputs.at("X")}, {"Out@GRAD", builder.OfOutput("Out")}},
                .outputs = {{"X@GRAD", builder.ForInput("X")}},
                .attrs = {{"paddings", padding.amounts}}});
}

// Paddle 1.8 calls them dims.
Ints AxesOf(const Attributes& attrs) { return attrs.Ints("axis", attrs.Ints("dims")); }

void InferFlip(ShapeContext& ctx) {
  const Shape& x = ctx.InputShape(0);
  std::array<bool, kMaxRank> flipped{};
  for (const int64_t axis : ctx.params<Ints>()) {
    if (x.rank() > 0) flipped[x.ResolveAxis(axis)] = true;
  }
  Box from(ctx.InputType(0));
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (flipped[axis]) from.Cut(axis, x[axis] - 1, x[axis], -1);
  }
  InferSameShape(ctx);
  SetMove(ctx, from, Box(ctx.OutputType(0)));
}

struct Roll {
  Ints shifts;
  Ints axes;  // If there are none, the tensor rolls as a vector.
};

std::any ParseRoll(const Attributes& attrs) {
  Roll roll{attrs.Ints("shifts"), AxesOf(attrs)};
  Require(roll.shifts.size() == std::max<size_t>(roll.axes.size(), 1),
          "there are {} shifts for {} axes; there must be one for each, or one and no axis", roll.shifts.size(),
          roll.axes.size());
  return roll;
}

void InferRoll(ShapeContext& ctx) {
  const auto& roll = ctx.params<Roll>();
  const Shape shape = roll.axes.empty() ? Shape{ctx.InputShape(0).numel()} : ctx.InputShape(0);
  std::array<int64_t, kMaxRank> shifts{};
  for (size_t i = 0; i < roll.shifts.size(); ++i) {
    const int axis = roll.axes.empty() ? 0 : shape.ResolveAxis(roll.axes[i]);
    if (shape[axis] > 0) shifts[axis] = (shifts[axis] + roll.shifts[i] % shape[axis] + shape[axis]) % shape[axis];
  }
  std::vector<Stretches> axes(shape.rank());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    axes[axis] = {{shifts[axis], shape[axis] - shifts[axis], 0}, {0, shifts[axis], shape[axis] - shifts[axis]}};
  }
  InferSameShape(ctx);
  Moves moves;
  ListCopies(axes, 0, Box(shape), Box(shape), ctx.InputType(0).dtype, moves);
  ctx.SetPlan(std::move(moves));
}

}  // namespace
}  // namespace pad

void AddPadOps(OpRegistry& registry) {
  using namespace pad;
  AddWithGradient(registry, ImageOp("pad", "Pads every axis with a constant.", ParsePad, InferPad<1>), InferPad<-1>);
  for (OpDef op :
       {ImageOp("pad2d", "Pads images with a constant, a reflection or their edge.", ParsePad2d, InferPad<1>),
        ImageOp("pad3d", "Pads volumes as pad2d does, or with their other end.", ParsePad3d, InferPad<1>)}) {
    op.attribute_inputs = {{"Paddings", "paddings"}};
    op.make_gradient = MakeSpatialGradient;
    registry.Add(std::move(op));
  }
  for (const char* type : {"flip", "reverse"}) {
    OpDef op = ImageOp(
        type, "Reverses some axes.", [](const Attributes& attrs) { return std::any(AxesOf(attrs)); }, InferFlip);
    op.make_gradient = MirrorGradient;
    registry.Add(std::move(op));
  }
  registry.Add(MovingOp({.type = "roll",
                         .doc = "Shifts elements along some axes, wrapping around.",
                         .inputs = {"X"},
                         .outputs = {"Out"},
                         .attribute_inputs = {{"ShiftsTensor", "shifts"}},
                         .parse = ParseRoll,
                         .infer_shape = InferRoll}));
}

}  // namespace scull::core
