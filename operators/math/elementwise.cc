#include "operators/math/elementwise.h"

#include "framework/op_context.h"
#include "framework/op_registry.h"
#include "operators/cpu/elementwise.h"
#include "operators/cpu/reduce.h"

namespace scull::core {
namespace {

using namespace elementwise;

struct Aligned {
  Shape x;
  Shape y;
  Shape out;
};

std::any ParseAxis(const Attributes& attrs) { return attrs.Int("axis", -1); }

Aligned AlignOperands(const ShapeContext& ctx) {
  const int64_t axis = ctx.params<int64_t>();
  const int rank = std::max(ctx.InputShape(kX).rank(), ctx.InputShape(kY).rank());
  const Shape x = AlignShape(ctx.InputShape(kX), rank, axis);
  const Shape y = AlignShape(ctx.InputShape(kY), rank, axis);
  const std::optional<Shape> out = BroadcastShapes(x, y);
  if (!out) Fail("X and Y line up as {} and {}; on each axis they must be equal or one must be 1", x, y);
  return {x, y, *out};
}

void InferShape(ShapeContext& ctx) {
  const Aligned aligned = AlignOperands(ctx);
  ctx.SetOutput(0, aligned.out);
  ctx.SetPlan(Broadcast::Over(ctx.OutputType(0), BroadcastStrides(ctx.InputType(kX), aligned.x),
                              BroadcastStrides(ctx.InputType(kY), aligned.y)));
}

template <BinaryOp Op>
void BinaryCpu(const KernelContext& ctx) {
  ApplyBinary(ctx.team(), Op, ctx.plan<Broadcast>(), ctx.Input(kX), ctx.Input(kY), ctx.Output(0));
}

OpDef BinaryOpDef(const char* type, const char* doc, KernelFunction kernel) {
  return {.type = type,
          .doc = doc,
          .inputs = {{"X", kImage}, {"Y", kImage}},
          .outputs = {{"Out", kImage}},
          .parse = ParseAxis,
          .infer_shape = InferShape,
          .in_place = {{kX, 0, /*broadcasts=*/true}, {kY, 0, /*broadcasts=*/true}},
          .kernels = {{.run = kernel}}};
}

void InferGradShape(ShapeContext& ctx) {
  const Aligned aligned = AlignOperands(ctx);
  ctx.RequireElements(kOutGrad, aligned.out.numel());
  ctx.SetOutput(kX, ctx.InputShape(kX));
  ctx.SetOutput(kY, ctx.InputShape(kY));
  ctx.SetPlan(GradientSums{Reduction::From(aligned.out, aligned.x), Reduction::From(aligned.out, aligned.y)});
}

void AddGradCpu(const KernelContext& ctx) {
  for (const int slot : {kY, kX}) {
    if (ctx.HasOutput(slot))
      ReduceSum(ctx.team(), ctx.plan<GradientSums>()[slot], 1, ctx.Input(kOutGrad), ctx.Output(slot));
  }
}

}  // namespace

void AddElementwiseOps(OpRegistry& registry) {
  OpDef add = BinaryOpDef("elementwise_add", "X + Y, broadcast from `axis`.", BinaryCpu<BinaryOp::kAdd>);
  add.gradient = "elementwise_add_grad";
  registry.Add(std::move(add));
  registry.Add(BinaryOpDef("elementwise_mul", "X * Y, broadcast from `axis`.", BinaryCpu<BinaryOp::kMultiply>));
  registry.Add({.type = "elementwise_add_grad",
                .doc = "The gradients of elementwise_add.",
                .inputs = {{"X", kShapeOnly}, {"Y", kShapeOnly}, "Out@GRAD"},
                .outputs = {{"X@GRAD", kOptional}, {"Y@GRAD", kOptional}},
                .parse = ParseAxis,
                .infer_shape = InferGradShape,
                .flops = [](const OpContext& ctx) { return ctx.InputShape(kOutGrad).numel(); },
                .in_place = {{kOutGrad, kX, /*broadcasts=*/true}},
                .kernels = {{.run = AddGradCpu}}});
}

}  // namespace scull::core
