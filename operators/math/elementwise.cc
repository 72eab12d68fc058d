#include "operators/math/elementwise.h"

#include "operators/cpu/broadcast_loop.h"
#include "operators/stored_elements.h"

namespace scull::core::elementwise {
namespace {

void InferShape(ShapeContext& ctx) {
  const TensorType& x = ctx.InputType(kX);
  if (x.form == Form::kDense) return PlanOutput(ctx, x.dtype);
  Require(ctx.InputShape(kY).numel() == 1, "X is a sparse gradient, so Y must be one number; set is_sparse=False");
  InferSameType(ctx);
  ctx.SetPlan(FlatLoop(StoredCount(x), 0));
}

}  // namespace

void Resolve(OpDesc& op, Release release) {
  op.attrs.Set("scull.truncates", int64_t{release == Release::k1_8});
  op.attrs.Set("scull.shares_ties", int64_t{release == Release::k3_3});
  op.attrs.Set("scull.tolerance", release == Release::k3_3 ? 0 : 1e-8);
}

std::any Parse(const Attributes& attrs) {
  return Params{attrs.Int("axis", -1), attrs.Bool("scull.truncates", false), attrs.Bool("scull.shares_ties", false),
                attrs.Double("scull.tolerance", 0)};
}

Aligned AlignOperands(const ShapeContext& ctx) {
  const int64_t axis = ctx.params<Params>().axis;
  const int rank = std::max(ctx.InputShape(kX).rank(), ctx.InputShape(kY).rank());
  const Shape x = AlignShape(ctx.InputShape(kX), rank, axis);
  const Shape y = AlignShape(ctx.InputShape(kY), rank, axis);
  const std::optional<Shape> out = BroadcastShapes(x, y);
  if (!out) Fail("X and Y line up as {} and {}; on each axis they must be equal or one must be 1", x, y);
  return {x, y, *out};
}

void PlanOutput(ShapeContext& ctx, DataType dtype) {
  const Aligned aligned = AlignOperands(ctx);
  ctx.SetOutput(0, aligned.out, dtype);
  ctx.SetPlan(Broadcast::Over(ctx.OutputType(0), BroadcastStrides(ctx.InputType(kX), aligned.x),
                              BroadcastStrides(ctx.InputType(kY), aligned.y)));
}

Tile OperandOf(const OpContext& ctx, int slot, int index, Tile tile) {
  const auto& loop = ctx.plan<Broadcast>();
  const Shape& strides = slot == kX ? loop.x_strides : loop.y_strides;
  // It moves with the output if its strides are those of the output's leading axes, and then 0.
  int axis = loop.sizes.rank() - 1;
  int64_t repeats = 1;
  for (; axis >= 0 && strides[axis] == 0; --axis) repeats *= loop.sizes[axis];
  for (int64_t stride = 1; axis >= 0; stride *= loop.sizes[axis--]) {
    if (loop.sizes[axis] > 1 && strides[axis] != stride) return WholeInput(ctx, slot, index);
  }
  return {tile.begin / repeats, CeilDiv(tile.end, repeats)};
}

OpDef BinaryOpDef(const char* type, const char* doc, std::vector<Kernel> kernels) {
  return {.type = type,
          .doc = doc,
          .inputs = {{"X", kImage}, {"Y", kImage}},
          .outputs = {{"Out", kImage}},
          .resolve = Resolve,
          .parse = Parse,
          .infer_shape = InferShape,
          .in_place = {{kX, 0, /*broadcasts=*/true}, {kY, 0, /*broadcasts=*/true}},
          .kernels = std::move(kernels)};
}

void PlanGradients(ShapeContext& ctx, const Aligned& aligned) {
  const TensorType out{.shape = aligned.out};
  out.RequireValid();
  ctx.RequireElements(kOutGrad, aligned.out.numel());
  ctx.SetOutput(kX, ctx.InputShape(kX));
  ctx.SetOutput(kY, ctx.InputShape(kY));
  const Shape x = BroadcastStrides({.shape = aligned.x}, aligned.x);
  const Shape y = BroadcastStrides({.shape = aligned.y}, aligned.y);
  GradientPlan plan{Broadcast::Over(out, x, y),
                    {Broadcast::Over(out, out.Strides(), y), Broadcast::Over(out, out.Strides(), x)}};
  const bool channels_last = ctx.InputType(kOutGrad).layout == Layout::kChannelsLast;
  if (channels_last) ctx.RequireShape(kOutGrad, aligned.out);
  const auto in_memory = [&](const Shape& s) { return channels_last ? Shape{s[0], s[2], s[3], s[1]} : s; };
  for (const int operand : {kX, kY}) {
    const Shape& kept = operand == kX ? aligned.x : aligned.y;
    plan.sums[operand] = Reduction::From(in_memory(aligned.out), in_memory(kept));
    if (channels_last && ctx.InputShape(operand).rank() != 4 && kept[1] > 1 && kept.Product(2, 4) > 1) {
      plan.reordered[operand] = TensorType{.shape = kept, .layout = Layout::kChannelsLast};
    }
  }
  ctx.SetPlan(std::move(plan));
}

}  // namespace scull::core::elementwise
