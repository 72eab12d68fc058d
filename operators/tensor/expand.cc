// Ops that repeat elements.
#include "operators/broadcast.h"
#include "operators/cpu/reduce.h"
#include "operators/creation/literal.h"
#include "operators/tensor/moves.h"
#include "operators/tensor/sizes.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace expand {
namespace {

enum { kX, kTarget };

using Ints = std::vector<int64_t>;

// How often `part` goes into `whole`, along each axis of that.
Shape RepeatsIn(const Shape& whole, const Shape& part) {
  const Shape aligned = WithRank(part, whole.rank());
  Shape repeats;
  for (int axis = 0; axis < aligned.rank(); ++axis) {
    repeats.push_back(aligned[axis] == 0 ? 1 : whole[axis] / aligned[axis]);
    Require(aligned.rank() == whole.rank() && repeats[axis] * aligned[axis] == whole[axis],
            "the shape {} does not tile {}; each size must divide the other's", part, whole);
  }
  return repeats;
}

void SetTiled(ShapeContext& ctx, const Shape& out) {
  ctx.SetOutput(0, out);
  const Shape repeats = RepeatsIn(out, ctx.InputShape(kX));
  const Shape x = WithRank(ctx.InputShape(kX), out.rank());
  Box from(x);
  Box to(out);
  for (int axis = out.rank() - 1; axis >= 0; --axis) {
    from.Insert(axis, repeats[axis]);
    to.Split(axis, repeats[axis], x[axis]);
  }
  SetMove(ctx, from, to);
}

void InferTile(ShapeContext& ctx) {
  const Shape given(ctx.params<Ints>());
  Shape out = WithRank(ctx.InputShape(kX), given.rank());
  const Shape repeats = WithRank(given, out.rank());
  for (int axis = 0; axis < out.rank(); ++axis) {
    Require(repeats[axis] >= 0, "the repeats are {}; none may be negative", given);
    out[axis] = SizeProduct(out[axis], repeats[axis]);
  }
  SetTiled(ctx, out);
}

void SetExpanded(ShapeContext& ctx, Shape out) {
  const Shape& x = ctx.InputShape(kX);
  for (int back = 1; back <= std::min(x.rank(), out.rank()); ++back) {
    if (out[out.rank() - back] == -1) out[out.rank() - back] = x[x.rank() - back];
  }
  ctx.SetOutput(0, out);
  SetMove(ctx, Box(x).Broadcast(out, "X"), Box(out));
}

void InferExpand(ShapeContext& ctx) { SetExpanded(ctx, Shape(ctx.params<Ints>())); }

void InferExpandAs(ShapeContext& ctx) {
  SetExpanded(ctx, ctx.HasInput(kTarget) ? ctx.InputShape(kTarget) : Shape(ctx.params<Ints>()));
}

void InferGradient(ShapeContext& ctx) {
  const Shape x = ForwardShape(ctx);
  const Shape& out = ctx.InputShape(kOutGrad);
  const Shape repeats = RepeatsIn(out, x);
  const Shape aligned = WithRank(x, out.rank());
  Shape sizes;
  Shape kept;
  const auto add_axis = [&](int64_t size, bool is_summed) {
    if (size == 1) return;
    sizes.push_back(size);
    kept.push_back(is_summed ? 1 : size);
  };
  for (int axis = 0; axis < out.rank(); ++axis) {
    add_axis(repeats[axis], true);
    add_axis(aligned[axis], false);
  }
  ctx.SetOutput(0, x);
  ctx.SetPlan(Reduction::From(sizes, kept));
}

template <typename T>
void GradientCpu(const KernelContext& ctx) {
  if (ctx.InputShape(kOutGrad).numel() == 0) return FillOutput(ctx, 0);
  ReduceSum(ctx.team(), ctx.plan<Reduction>(), T{1}, ctx.Input<T>(kOutGrad), ctx.Output<T>(0));
}

// Broadcasts each input, seen as `source` says, to one shape.
void SetEachBroadcast(ShapeContext& ctx, const Shape& out, FunctionRef<Box(int)> source) {
  Require(ctx.OutputCount(0) == ctx.InputCount(kX), "there are {} inputs but {} outputs; they must be as many",
          ctx.InputCount(kX), ctx.OutputCount(0));
  const TensorType type{ctx.InputType(kX).dtype, out};
  Moves moves;
  for (int i = 0; i < ctx.InputCount(kX); ++i) {
    ctx.SetOutputType(0, type, i);
    moves.list.push_back({source(i).Broadcast(out, "an input").CopyTo(Box(out), type.dtype), i, i});
  }
  ctx.SetPlan(std::move(moves));
}

void InferMeshgrid(ShapeContext& ctx) {
  Shape out;
  for (int i = 0; i < ctx.InputCount(kX); ++i) {
    Require(ctx.InputShape(kX, i).rank() <= 1, "input {} is {}; it must be a vector", i, ctx.InputShape(kX, i));
    out.push_back(ctx.InputShape(kX, i).numel());
  }
  SetEachBroadcast(ctx, out, [&](int i) {
    Shape line = WithRank({}, out.rank());
    line[i] = out[i];
    return Box(line);
  });
}

void InferBroadcastTensors(ShapeContext& ctx) {
  Shape out;
  for (int i = 0; i < ctx.InputCount(kX); ++i) out = BroadcastTogether(out, ctx.InputShape(kX, i));
  SetEachBroadcast(ctx, out, [&](int i) { return Box(ctx.InputShape(kX, i)); });
}

// The slots after X are only there for their shapes.
void AddRepeatingOp(OpRegistry& registry, OpDef op) {
  op.inputs.insert(op.inputs.begin(), "X");
  op.outputs = {"Out"};
  op = MovingOp(std::move(op));
  OpDef gradient = GradientOf(op, InferGradient, GradientCpu<float>);
  gradient.inputs.insert(gradient.inputs.end(), op.inputs.begin() + 1, op.inputs.end());
  gradient.flops = [](const OpContext& ctx) { return ctx.InputShape(kOutGrad).numel(); };
  gradient.kernels = SCULL_FLOAT_KERNELS(GradientCpu);
  registry.Add(std::move(gradient));
  registry.Add(std::move(op));
}

}  // namespace
}  // namespace expand

void AddExpandOps(OpRegistry& registry) {
  using namespace expand;
  AddRepeatingOp(registry,
                 {.type = "tile",
                  .doc = "Repeats the whole tensor along each axis.",
                  .attribute_inputs = {{"RepeatTimes", "repeat_times"}, {"repeat_times_tensor", "repeat_times"}},
                  .parse = [](const Attributes& attrs) { return std::any(attrs.Ints("repeat_times")); },
                  .infer_shape = InferTile});
  AddRepeatingOp(registry,
                 {.type = "expand",
                  .doc = "tile, under its older name.",
                  .attribute_inputs = {{"ExpandTimes", "expand_times"}, {"expand_times_tensor", "expand_times"}},
                  .parse = [](const Attributes& attrs) { return std::any(attrs.Ints("expand_times")); },
                  .infer_shape = InferTile});
  AddRepeatingOp(registry, {.type = "expand_as",
                            .doc = "Tiles X up to the shape of another tensor.",
                            .inputs = {{"target_tensor", kShapeOnly | kAnyType}},
                            .infer_shape = [](ShapeContext& ctx) { SetTiled(ctx, ctx.InputShape(kTarget)); }});
  AddRepeatingOp(registry, {.type = "expand_v2",
                            .doc = "Broadcasts to a shape, where -1 keeps a size.",
                            .attribute_inputs = {{"Shape", "shape"}, {"expand_shapes_tensor", "shape"}},
                            .parse = [](const Attributes& attrs) { return std::any(attrs.Ints("shape")); },
                            .infer_shape = InferExpand});
  AddRepeatingOp(registry, {.type = "expand_as_v2",
                            .doc = "Broadcasts to the shape of Y, or else to target_shape.",
                            .inputs = {{"Y", kOptional | kShapeOnly | kAnyType}},
                            .parse = [](const Attributes& attrs) { return std::any(attrs.Ints("target_shape")); },
                            .infer_shape = InferExpandAs});
  registry.Add(MovingOp({.type = "meshgrid",
                         .doc = "Spreads each vector over the grid that they all span.",
                         .inputs = {{"X", kList}},
                         .outputs = {{"Out", kList}},
                         .infer_shape = InferMeshgrid}));
  registry.Add(MovingOp({.type = "broadcast_tensors",
                         .doc = "Broadcasts all inputs to one shape.",
                         .inputs = {{"X", kList}},
                         .outputs = {{"Out", kList}},
                         .infer_shape = InferBroadcastTensors}));
}

}  // namespace scull::core
