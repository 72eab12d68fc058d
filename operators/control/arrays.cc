// The ops on tensor arrays, which loops use to gather their results.
#include <cstring>

#include "framework/op/op_registry.h"
#include "framework/op/sub_block.h"
#include "operators/control/pass_on.h"

namespace scull::core {
namespace arrays {
namespace {

enum { kX, kIndex, kPrior };
enum { kOut, kOutIndex };

// Writing past the end leaves a gap, which a wild index would make as large as memory.
constexpr int64_t kLongestGap = 1 << 20;

const TensorArray& ArrayIn(const KernelContext& ctx, int slot) {
  const TensorType& type = ctx.InputType(slot);
  if (type.form != Form::kArray && type.form != Form::kUnset) {
    Fail("it was given {} where it needs a tensor array", type.ToString());
  }
  return type.array;
}

std::shared_ptr<const Tensor> ElementOf(const TensorArray& array, int64_t index) {
  Require(index >= 0 && index < array.size(), "the index is {} but the array has {} elements; write it first", index,
          array.size());
  std::shared_ptr<const Tensor> element = array.at(index);
  Require(element != nullptr, "element {} of the array was skipped; write it first", index);
  return element;
}

void WriteCpu(const KernelContext& ctx) {
  const TensorArray& array = ArrayIn(ctx, kPrior);
  const int64_t index = OneInteger(ctx, kIndex, "I");
  Require(index >= 0 && index <= array.size() + kLongestGap,
          "the index is {} but the array has {} elements; write at or near its end", index, array.size());
  const TensorView element{ctx.InputType(kX), ctx.Input<void>(kX)};
  ctx.AllocateOutput(kOut, {.dtype = element.type.dtype,
                            .form = Form::kArray,
                            .array = array.With(index, std::make_shared<Tensor>(element))});
}

void ReadCpu(const KernelContext& ctx) {
  PassOn(ctx, ElementOf(ArrayIn(ctx, kX), OneInteger(ctx, kIndex, "I"))->view());
}

// Paddle's Python declares the length as [] from 2.5 on, but its kernel makes [1] in every release.
void LengthCpu(const KernelContext& ctx) {
  *ctx.AllocateOutput<int64_t>(kOut, {DataType::kInt64, {1}}) = ArrayIn(ctx, kX).size();
}

void PopCpu(const KernelContext& ctx) {
  const TensorArray& array = ArrayIn(ctx, kX);
  const int64_t wanted = ctx.params<int64_t>();
  const int64_t index = wanted < 0 ? wanted + array.size() : wanted;
  PassOn(ctx, ElementOf(array, index)->view());
  TensorType rest{.dtype = ctx.InputType(kX).dtype, .form = Form::kArray};
  for (int64_t i = 0; i < array.size(); ++i) {
    if (i != index) rest.array = rest.array.With(rest.array.size(), array.at(i));
  }
  ctx.AllocateOutput(1, rest);
}

struct Join {
  int64_t axis;
  bool stacks;
};

void JoinCpu(const KernelContext& ctx) {
  const auto& join = ctx.params<Join>();
  const TensorArray& array = ArrayIn(ctx, kX);
  Require(array.size() > 0, "the array is empty; it must have an element");
  const TensorType first = ElementOf(array, 0)->type();
  Shape shape = first.shape;
  if (join.stacks) shape.push_back(0);
  const int axis = shape.ResolveAxis(join.axis);
  if (join.stacks) std::rotate(&shape[axis], &shape[shape.rank() - 1], &shape[shape.rank() - 1] + 1);
  shape[axis] = 0;

  auto* sizes = ctx.AllocateOutput<int32_t>(kOutIndex, {DataType::kInt32, {array.size()}});
  for (int64_t i = 0; i < array.size(); ++i) {
    const TensorType type = ElementOf(array, i)->type();
    Shape rest = type.shape;
    if (!join.stacks && rest.rank() == first.shape.rank()) rest[axis] = first.shape[axis];
    if (type.dtype != first.dtype || rest != first.shape) {
      Fail("element {} is {} but element 0 is {}; they must be alike", i, type.ToString(), first.ToString());
    }
    shape[axis] += join.stacks ? 1 : type.shape[axis];
    if (sizes != nullptr) sizes[i] = static_cast<int32_t>(axis < type.shape.rank() ? type.shape[axis] : 1);
  }

  char* out = ctx.AllocateOutput<char>(kOut, {first.dtype, shape});
  if (shape.numel() == 0) return;
  const int64_t rows = shape.Product(0, axis);
  const size_t row_bytes = ctx.OutputType(kOut).bytes() / rows;
  for (int64_t i = 0; i < array.size(); ++i) {
    const std::shared_ptr<const Tensor> element = array.at(i);
    const size_t run = element->type().bytes() / rows;
    for (int64_t row = 0; row < rows; ++row) std::memcpy(out + row * row_bytes, element->data<char>() + row * run, run);
    out += run;
  }
}

}  // namespace
}  // namespace arrays

void AddArrayOps(OpRegistry& registry) {
  using namespace arrays;
  const auto add = [&](OpDef op, KernelFunction run) {
    op.flops = NoFlops;
    op.sizes_outputs = true;
    op.kernels = {{.dtype = std::nullopt, .run = run}};
    registry.Add(std::move(op));
  };
  add({.type = "create_array", .doc = "An empty tensor array.", .outputs = {"Out"}},
      [](const KernelContext& ctx) { ctx.AllocateOutput(kOut, {.form = Form::kArray}); });
  add({.type = "write_to_array",
       .doc = "Sets element I of the array Out to X, growing it as needed.",
       .inputs = {"X", {"I", kAnyType}, {kPriorSlot, kOptional | kAnyForm}},
       .outputs = {"Out"}},
      WriteCpu);
  add({.type = "read_from_array",
       .doc = "Element I of an array.",
       .inputs = {{"X", kAnyForm}, {"I", kAnyType}},
       .outputs = {"Out"}},
      ReadCpu);
  add({.type = "array_pop",
       .doc = "An element of an array, and the array without it.",
       .inputs = {{"X", kAnyForm}},
       .outputs = {"Out", "Rest"},
       .parse = [](const Attributes& attrs) { return std::any(attrs.Int("index", -1)); }},
      PopCpu);
  add({.type = "lod_array_length",
       .doc = "The number of elements in an array, as int64.",
       .inputs = {{"X", kAnyForm}},
       .outputs = {"Out"}},
      LengthCpu);
  add({.type = "tensor_array_to_tensor",
       .doc = "An array's elements, concatenated or stacked.",
       .inputs = {{"X", kAnyForm}},
       .outputs = {"Out", {"OutIndex", kOptional}},
       .parse =
           [](const Attributes& attrs) {
             return std::any(Join{attrs.Int("axis", 0), attrs.Bool("use_stack", false)});
           }},
      JoinCpu);
}

}  // namespace scull::core
