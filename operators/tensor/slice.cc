#include "operators/tensor/slice.h"
#include "operators/cpu/parallel.h"
#include "operators/scalar_rank.h"
#include "operators/tensor/moves.h"

namespace scull::core {
namespace slice {
namespace {

// The plan for an array.
struct Element {
  std::shared_ptr<const Tensor> tensor;  // Null if the output is an array too.
};

void Resolve(OpDesc& op, Release release) {
  ResolveScalarRank(op, op.type == "slice" ? release : Release::k1_8);  // strided_slice never learnt to give [].
  Ranges::Resolve(op, release);
}

std::any Parse(const Attributes& attrs) {
  Params params{Ranges::Parse(attrs, "strides", "decrease_axis"), ScalarShape(attrs)};
  params.ranges.AdmitLastElements();
  return params;
}

Box Selected(const Ranges& ranges, const TensorType& type) { return ranges.WithoutDropped(ranges.Select(type)); }

void InferOfArray(ShapeContext& ctx) {
  const TensorType& in = ctx.InputType(0);
  const Box box = Selected(ctx.params<Params>().ranges, {.shape = {in.array.size()}});
  std::vector<int64_t> positions(box.sizes().numel());
  box.ListOffsets(positions.data());
  Element element;
  if (box.rank() == 0) {
    element.tensor = in.array.at(positions[0]);
    Require(element.tensor != nullptr, "element {} of the array was never written; write it first", positions[0]);
    ctx.SetOutputType(0, element.tensor->type());
  } else {
    TensorType out = in;
    out.array = {};
    for (const int64_t position : positions) out.array = out.array.With(out.array.size(), in.array.at(position));
    ctx.SetOutputType(0, out);
  }
  ctx.SetPlan(std::move(element));
}

void InferShape(ShapeContext& ctx) {
  const TensorType& in = ctx.InputType(0);
  if (in.form == Form::kArray) return InferOfArray(ctx);
  if (in.form != Form::kDense) Fail("Input is {}; it must be a dense tensor or an array", in.ToString());
  const auto& params = ctx.params<Params>();
  const Box from = Selected(params.ranges, in);
  ctx.SetOutput(0, from.rank() == 0 ? params.scalar : from.sizes());
  SetMove(ctx, from, from.rank() == 0 ? Box(Shape{}) : Box(ctx.OutputType(0)));
}

void SliceCpu(const KernelContext& ctx) {
  if (ctx.InputType(0).form != Form::kArray) return MovesCpu(ctx);
  if (const Tensor* element = ctx.plan<Element>().tensor.get()) {
    ParallelCopy(ctx.team(), ctx.Output<void>(0), element->data(), element->type().bytes());
  }
}

void InferGradient(ShapeContext& ctx) {
  ctx.SetOutput(0, ForwardShape(ctx));
  const Box to = ctx.params<Params>().ranges.Select(ctx.OutputType(0));
  ctx.RequireElements(kOutGrad, to.sizes().numel());
  SetMove(ctx, Box(to.sizes()), to, /*background=*/0);
}

LayoutRule LayoutOf(const Attributes& attrs) {
  return attrs.Ints("decrease_axis").empty() ? LayoutRule::kFollowInputs : LayoutRule::kAnyToPlain;
}

}  // namespace
}  // namespace slice

void AddSliceOps(OpRegistry& registry) {
  using namespace slice;
  OpDef op = MovingOp({.type = "slice",
                       .doc = "A range along some axes, which may then be dropped. It takes arrays too.",
                       .inputs = {{"Input", kImage | kAnyForm}},
                       .outputs = {{"Out", kImage}},
                       .attribute_inputs = {{"StartsTensor", "starts"},
                                            {"StartsTensorList", "starts"},
                                            {"EndsTensor", "ends"},
                                            {"EndsTensorList", "ends"}},
                       .resolve = Resolve,
                       .parse = Parse,
                       .infer_shape = InferShape,
                       .touched = TouchesWhatItWrites,
                       .layout = LayoutOf,
                       .aliases = MovesAliases,
                       .read_through = MovesThrough},
                      SliceCpu);
  AddWithGradient(registry, op, InferGradient);

  op.type = "strided_slice";
  op.doc = "slice with steps, which may be negative.";
  op.attribute_inputs.push_back({"StridesTensor", "strides"});
  op.attribute_inputs.push_back({"StridesTensorList", "strides"});
  AddWithGradient(registry, std::move(op), InferGradient);
}

}  // namespace scull::core
