// Ops that read a tensor at indices.
#include "operators/tensor/gather.h"

#include <cstring>

#include "operators/creation/literal.h"
#include "operators/scalar_rank.h"
#include "operators/tensor/moves.h"
#include "operators/tensor/one_hot.h"
#include "operators/tensor/selection.h"
#include "operators/tensor/sizes.h"

namespace scull::core {
namespace gather {
namespace {

using namespace gather;
using namespace one_hot;

// Paddle 1.8's gradient keeps only the last of equal indices unless it is told otherwise.
void ResolveGather(OpDesc& op, Release release) {
  op.attrs.Set("scull.overwrite", int64_t{release == Release::k1_8 && op.attrs.Bool("overwrite", true) ? 1 : 0});
}

std::any ParseGather(const Attributes& attrs) {
  return GatherParams{attrs.Int("axis", attrs.Int("dim", 0)), attrs.Bool("scull.overwrite", false)};
}

// Sets the axis as the plan. A 0-d index drops it.
Shape Gathered(ShapeContext& ctx, Shape shape, int indices_slot) {
  Indices::Check(ctx, indices_slot);
  const Shape& indices = ctx.InputShape(indices_slot);
  Require(indices.rank() <= 1 || indices == Shape{indices[0], 1},
          "the indices have the shape {}; it must be [], [n] or [n, 1]", indices);
  const int axis = shape.ResolveAxis(ctx.params<GatherParams>().axis);
  ctx.SetPlan(axis);
  shape[axis] = indices.numel();
  return indices.rank() == 0 ? Box(shape).Drop(axis).sizes() : shape;
}

void InferGather(ShapeContext& ctx) { ctx.SetOutput(0, Gathered(ctx, ctx.InputShape(kIndexed), kIndices)); }

void GatherCpu(const KernelContext& ctx) {
  AxisSelection(ctx, ctx.InputType(kIndexed), ctx.plan<int>(), kIndices).Take(ctx.Input<void>(0), ctx.Output<void>(0));
}

void InferGatherGradient(ShapeContext& ctx) {
  const Shape x = ForwardShape(ctx);
  const TensorType gathered{.shape = Gathered(ctx, x, kGradientIndices)};
  gathered.RequireValid();
  ctx.RequireElements(kOutGrad, gathered.shape.numel());
  ctx.SetOutput(0, x);
}

void GatherGradientCpu(const KernelContext& ctx) {
  const Combine combine = ctx.params<GatherParams>().gradient_overwrites ? Combine::kAssign : Combine::kAdd;
  FillOutput(ctx, 0);
  AxisSelection(ctx, ctx.OutputType(0), ctx.plan<int>(), kGradientIndices)
      .Put(ctx.Input<void>(kOutGrad), combine, ctx.Output<void>(0));
}

void InferGatherNd(ShapeContext& ctx) {
  const Shape out = CoordinateSelection::Infer(ctx);
  ctx.SetOutput(0, out.rank() == 0 ? ctx.params<Shape>() : out);
}

void GatherNdCpu(const KernelContext& ctx) { CoordinateSelection(ctx).Take(ctx.Input<void>(0), ctx.Output<void>(0)); }

void InferTakeAlongAxis(ShapeContext& ctx) {
  ctx.SetPlan(ElementSelection::Infer(ctx, ctx.params<int64_t>()));
  ctx.SetOutput(0, ctx.InputShape(kIndices));
}

void TakeAlongAxisCpu(const KernelContext& ctx) {
  ElementSelection(ctx, ctx.plan<int>()).Take(ctx.Input<void>(0), ctx.Output<void>(0));
}

struct RepeatParams {
  int64_t axis;
  std::vector<int64_t> repeats;  // One for all positions, or one for each.

  int64_t At(int64_t position) const { return repeats[repeats.size() == 1 ? 0 : position]; }
};

std::any ParseRepeat(const Attributes& attrs) { return RepeatParams{attrs.Int("dim", 0), attrs.Ints("Repeats")}; }

void InferRepeat(ShapeContext& ctx) {
  const auto& params = ctx.params<RepeatParams>();
  Shape out = ctx.InputShape(0);
  const int axis = out.ResolveAxis(params.axis);
  Require(params.repeats.size() == 1 || std::ssize(params.repeats) == out[axis],
          "there are {} repeats for {} positions; there must be one, or one for each", params.repeats.size(),
          out[axis]);
  int64_t total = 0;
  for (const int64_t count : params.repeats) {
    Require(count >= 0, "a repeat is {}; none may be negative", count);
    total = SizeSum(total, count);
  }
  out[axis] = params.repeats.size() == 1 ? SizeProduct(out[axis], total) : total;
  ctx.SetOutput(0, out);
  ctx.SetPlan(axis);
}

void RepeatCpu(const KernelContext& ctx) {
  if (ctx.OutputShape(0).numel() == 0) return;
  const TensorType& x = ctx.InputType(0);
  const int axis = ctx.plan<int>();
  const int64_t run = x.Strides()[axis];
  const Selection selection(ctx.team(), x.dtype, ctx.OutputShape(0)[axis], run, x.shape.Product(0, axis),
                            x.shape[axis] * run);
  auto next = selection.offsets().begin();
  for (int64_t i = 0; i < x.shape[axis]; ++i) next = std::fill_n(next, ctx.params<RepeatParams>().At(i), i * run);
  selection.Take(ctx.Input<void>(0), ctx.Output<void>(0));
}

std::any ParseOneHot(const Attributes& attrs) {
  return OneHotParams{attrs.Int("depth", -1), attrs.Dtype("dtype"), attrs.Bool("allow_out_of_range", false)};
}

template <bool kReplacesLastAxis>
void InferOneHot(ShapeContext& ctx) {
  const auto& params = ctx.params<OneHotParams>();
  Indices::Check(ctx, 0);
  Require(params.depth > 0, "depth is {}; it must be positive", params.depth);
  Shape out = ctx.InputShape(0);
  if (kReplacesLastAxis) {
    Require(out.rank() > 0 && out.back() == 1, "X has the shape {}; its last size must be 1", out);
    out = out.Axes(0, out.rank() - 1);
  }
  out.push_back(params.depth);
  ctx.SetOutput(0, out, params.dtype);
}

void OneHotCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<OneHotParams>();
  const Indices classes(ctx, 0);
  const uint64_t one = ElementBits(1.0, params.dtype);
  const size_t size = SizeOf(params.dtype);
  FillOutput(ctx, 0);
  for (int64_t i = 0, count = ctx.InputShape(0).numel(); i < count; ++i) {
    const bool inside = classes[i] >= 0 && classes[i] < params.depth;
    Require(inside || params.allows_outsiders, "the class {} is outside the depth of {}; check the input", classes[i],
            params.depth);
    if (inside) std::memcpy(ctx.Output<char>(0) + (i * params.depth + classes[i]) * size, &one, size);
  }
}

void AddGather(OpRegistry& registry, OpDef op) {
  op.inputs = {"X", {"Index", kAnyType}};
  op.outputs = {"Out"};
  op.parse = ParseGather;
  op.infer_shape = InferGather;
  op.touched = TouchesWhatItWrites;
  OpDef gradient = GradientOf(op, InferGatherGradient, GatherGradientCpu);
  gradient.inputs.push_back(op.inputs[kIndices]);
  gradient.flops = [](const OpContext& ctx) { return ctx.InputShape(kOutGrad).numel(); };
  registry.Add(std::move(gradient));
  registry.Add(MovingOp(std::move(op), GatherCpu));
}

OpDef OneHotOp(const char* type, const char* doc, void (*infer_shape)(ShapeContext&)) {
  return MovingOp({.type = type,
                   .doc = doc,
                   .inputs = {"X"},
                   .outputs = {"Out"},
                   .attribute_inputs = {{"depth_tensor", "depth"}},
                   .parse = ParseOneHot,
                   .infer_shape = infer_shape},
                  OneHotCpu);
}

}  // namespace
}  // namespace gather

void AddGatherOps(OpRegistry& registry) {
  using namespace gather;
  AddGather(registry, {.type = "gather",
                       .doc = "The slices at some indices along an axis.",
                       .attribute_inputs = {{"Axis", "axis"}},
                       .resolve = ResolveGather});
  AddGather(registry, {.type = "index_select", .doc = "gather, along `dim`."});
  registry.Add(MovingOp({.type = "gather_nd",
                         .doc = "The elements or slices at some coordinates.",
                         .inputs = {"X", {"Index", kAnyType}},
                         .outputs = {"Out"},
                         .resolve = ResolveScalarRank,
                         .parse = [](const Attributes& attrs) { return std::any(ScalarShape(attrs)); },
                         .infer_shape = InferGatherNd,
                         .touched = TouchesWhatItWrites},
                        GatherNdCpu));
  registry.Add(MovingOp({.type = "take_along_axis",
                         .doc = "For each index, the element at that place along an axis.",
                         .inputs = {"Input", {"Index", kAnyType}},
                         .outputs = {"Result"},
                         .parse = [](const Attributes& attrs) { return std::any(attrs.Int("Axis", 0)); },
                         .infer_shape = InferTakeAlongAxis,
                         .touched = TouchesWhatItWrites},
                        TakeAlongAxisCpu));
  registry.Add(MovingOp({.type = "index_sample",
                         .doc = "take_along_axis, in the rows of a matrix.",
                         .inputs = {"X", {"Index", kAnyType}},
                         .outputs = {"Out"},
                         .parse = [](const Attributes& /*attrs*/) { return std::any(int64_t{1}); },
                         .infer_shape = InferTakeAlongAxis,
                         .touched = TouchesWhatItWrites},
                        TakeAlongAxisCpu));
  registry.Add(MovingOp({.type = "repeat_interleave",
                         .doc = "Repeats each slice along an axis, next to itself.",
                         .inputs = {"X"},
                         .outputs = {"Out"},
                         .attribute_inputs = {{"RepeatsTensor", "Repeats"}},
                         .parse = ParseRepeat,
                         .infer_shape = InferRepeat,
                         .touched = TouchesWhatItWrites},
                        RepeatCpu));
  registry.Add(OneHotOp("one_hot", "one_hot_v2, in place of a last axis of size 1.", InferOneHot<true>));
  registry.Add(OneHotOp("one_hot_v2", "For each class, a row of `depth` with a 1 there.", InferOneHot<false>));
}

}  // namespace scull::core
