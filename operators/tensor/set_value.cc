#include "operators/tensor/set_value.h"
#include "operators/cpu/parallel.h"
#include "operators/creation/literal.h"
#include "operators/tensor/moves.h"
#include "operators/tensor/ranges.h"

namespace scull::core {
namespace set_value {
namespace {

struct Params {
  Ranges ranges;
  std::vector<int64_t> added_axes;
  Shape values_shape;
  std::vector<Number> values;
};

std::any Parse(const Attributes& attrs) {
  Params params{Ranges::Parse(attrs, "steps", "decrease_axes"), attrs.Ints("none_axes"), Shape(attrs.Ints("shape")),
                ListedValues(attrs)};
  std::ranges::sort(params.added_axes);
  return params;
}

// The selection as Python's indexing shows it: without the dropped axes, and with a 1 for each None.
Box AsIndexed(Box box, const Params& params) {
  const std::array<bool, kMaxRank> dropped = params.ranges.Dropped(box.sizes());
  const int rank = box.rank();
  auto added = params.added_axes.rbegin();
  for (int axis = rank; axis >= 0; --axis) {
    if (axis < rank && dropped[axis]) box.Drop(axis);
    for (; added != params.added_axes.rend() && *added >= axis; ++added) box.Insert(axis);
  }
  return box;
}

void InferShape(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  const TensorType& in = ctx.InputType(kInput);
  ctx.SetOutput(0, in.shape);
  Plan plan;
  if (const Box selected = params.ranges.Select(in); selected.sizes().numel() > 0) {
    if (!ctx.HasInput(kValueTensor)) plan.values = PackValues(params.values, {in.dtype, params.values_shape});
    const Box to = AsIndexed(selected, params);
    Box from(ctx.HasInput(kValueTensor) ? ctx.InputShape(kValueTensor) : params.values_shape);
    plan.copy = from.Broadcast(to.sizes(), "the value").CopyTo(to, in.dtype);
  }
  ctx.SetPlan(std::move(plan));
}

int64_t Touched(const OpContext& ctx, int slot) {
  return slot == kInput ? ctx.params<Params>().ranges.Select(ctx.InputType(kInput)).sizes().numel() : kAllElements;
}

void SetValueCpu(const KernelContext& ctx) {
  const auto& plan = ctx.plan<Plan>();
  ParallelCopy(ctx.team(), ctx.Output<void>(0), ctx.Input<void>(kInput), ctx.InputType(kInput).bytes());
  const void* values = ctx.HasInput(kValueTensor) ? ctx.Input<void>(kValueTensor) : plan.values.data();
  if (plan.copy) plan.copy->Run(ctx.team(), values, ctx.Output<void>(0));
}

}  // namespace
}  // namespace set_value

void AddSetValueOp(OpRegistry& registry) {
  using namespace set_value;
  registry.Add(MovingOp(
      {.type = "set_value",
       .doc = "The input, with a broadcast value written into a strided slice of it.",
       .inputs = {"Input", {"ValueTensor", kOptional}},
       .outputs = {"Out"},
       .attribute_inputs = {{"StartsTensorList", "starts"}, {"EndsTensorList", "ends"}, {"StepsTensorList", "steps"}},
       .resolve = Ranges::Resolve,
       .parse = Parse,
       .infer_shape = InferShape,
       .touched = Touched,
       .in_place = {{kInput, 0}}},
      SetValueCpu));
}

}  // namespace scull::core
