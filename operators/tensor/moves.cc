#include "operators/tensor/moves.h"

#include "operators/cpu/copy_chain.h"
#include "operators/creation/literal.h"
#include "operators/tensor/sizes.h"

namespace scull::core {

void SetMove(ShapeContext& ctx, const Box& from, const Box& to, std::optional<uint64_t> background) {
  ctx.SetPlan(Moves{{{from.CopyTo(to, ctx.InputType(0).dtype)}}, background});
}

void MovesCpu(const KernelContext& ctx) {
  const auto& moves = ctx.plan<Moves>();
  if (moves.background) FillOutput(ctx, *moves.background);
  for (const Moves::Move& move : moves.list) {
    move.copy.Run(ctx.team(), ctx.Input<void>(0, move.input), ctx.Output<void>(0, move.output));
  }
}

void MovesAliases(const OpContext& ctx, FunctionRef<void(const Alias&)> offer) {
  const auto& moves = ctx.plan<Moves>();
  for (const Moves::Move& move : moves.list) {
    const std::optional<int64_t> offset = move.copy.StretchThatFills(ctx.OutputType(0, move.output).bytes());
    if (offset && !moves.background && moves.list.size() == static_cast<size_t>(ctx.OutputCount(0))) {
      offer({move.input, move.output, *offset});
    }
  }
}

std::any MovesThrough(const OpContext& ctx, const OpContext& earlier, int earlier_output) {
  const TensorType& between = earlier.OutputType(0, earlier_output);
  const auto& first = earlier.plan<Moves>();
  // Each output of the earlier op must be one copy, of the first input.
  if (first.background || std::ssize(first.list) != earlier.OutputCount(0)) return {};
  const Moves::Move& source = first.list[earlier_output];
  if (source.input != 0 || source.output != earlier_output) return {};
  Moves moves = ctx.plan<Moves>();
  for (Moves::Move& move : moves.list) {
    const std::optional<CopyPlan> both = ChainCopies(source.copy, move.copy, between.bytes(), SizeOf(between.dtype));
    if (!both) return {};
    move.copy = *both;
  }
  return moves;
}

OpDef MovingOp(OpDef op, KernelFunction kernel) {
  if (kernel == MovesCpu && !op.is_view) {
    op.aliases = MovesAliases;
    op.read_through = MovesThrough;
  }
  if (kernel == MovesCpu) op.touched = TouchesWhatItWrites;
  op.flops = NoFlops;
  op.kernels = {{.dtype = std::nullopt, .run = kernel}};
  return op;
}

OpDef ImageOp(const char* type, const char* doc, std::any (*parse)(const Attributes&), void (*infer)(ShapeContext&)) {
  return MovingOp({.type = type,
                   .doc = doc,
                   .inputs = {{"X", kImage}},
                   .outputs = {{"Out", kImage}},
                   .parse = parse,
                   .infer_shape = infer});
}

OpDef GradientOf(OpDef& forward, void (*infer_shape)(ShapeContext&), KernelFunction kernel) {
  constexpr unsigned kForShape = kOptional | kShapeOnly | kAnyType;
  const SlotDef& input = forward.inputs[0];
  const SlotDef& output = forward.outputs[0];
  const unsigned list = input.flags & kList;
  forward.gradient = forward.type + "_grad";
  return MovingOp({.type = forward.gradient,
                   .doc = "The gradient of " + forward.type + ".",
                   .inputs = {(output.name + "@GRAD").c_str(),
                              {input.name.c_str(), kForShape | list},
                              {"XShape", kForShape},
                              {output.name.c_str(), kForShape}},
                   .outputs = {{(input.name + "@GRAD").c_str(), list}},
                   .attribute_inputs = forward.attribute_inputs,
                   .resolve = forward.resolve,
                   .parse = forward.parse,
                   .infer_shape = infer_shape,
                   .is_view = forward.is_view},
                  kernel);
}

void AddWithGradient(OpRegistry& registry, OpDef forward, void (*infer_gradient)(ShapeContext&),
                     KernelFunction kernel) {
  registry.Add(GradientOf(forward, infer_gradient, kernel));
  registry.Add(std::move(forward));
}

Shape ForwardShape(const ShapeContext& ctx) {
  if (ctx.HasInput(kForwardInput)) return ctx.InputShape(kForwardInput);
  Require(ctx.HasInput(kForwardXShape) && ctx.InputShape(kForwardXShape).rank() > 0,
          "it is given neither the forward op's input nor its XShape; export the model again");
  const Shape& recorded = ctx.InputShape(kForwardXShape);
  return recorded.Axes(1, recorded.rank());
}

void SetXShape(const ShapeContext& ctx, int slot) {
  if (!ctx.HasOutput(slot)) return;
  TensorType type{ctx.InputType(0).dtype, ctx.InputShape(0)};
  InsertAxis(type.shape, 0, 0);
  ctx.SetOutputType(slot, type);
}

}  // namespace scull::core
