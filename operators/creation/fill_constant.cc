// Ops that make a tensor of values that the program states.
#include "operators/creation/fill_constant.h"

#include <charconv>

#include "framework/op/op_registry.h"
#include "operators/cpu/parallel.h"
#include "operators/creation/literal.h"
#include "platform/text.h"

namespace scull::core {
namespace fill_constant {
namespace {

using fill_constant::kValueTensor;
using fill_constant::Params;

struct LikeParams {
  std::optional<DataType> dtype;  // By default the input's.
  Number value;
};

struct ListParams {
  TensorType type;
  std::vector<std::byte> contents;
};

// `value` is a float32, which is why Paddle also stores the text.
Number ParseValue(const Attributes& attrs) {
  const std::string text = attrs.String("str_value", "");
  if (text.empty()) return NumberAttribute(attrs, "value");
  const char* const end = text.data() + text.size();
  int64_t whole = 0;
  const std::from_chars_result parsed = std::from_chars(text.data(), end, whole);
  if (parsed.ec == std::errc() && parsed.ptr == end) return whole;
  double real = attrs.Double("value", 0);
  if (std::from_chars(text.data(), end, real).ec == std::errc::invalid_argument) {
    Fail("the attribute str_value is {}; it must be a number", Quote(text));
  }
  return real;
}

void Resolve(OpDesc& op, Release release) {
  const std::string text = op.attrs.String("str_value", "");
  const bool unread_by_1_8 = text == "inf" || text == "-inf" || text == "nan";
  if (release == Release::k1_8 && unread_by_1_8) op.attrs.Set("str_value", "0");
}

std::any Parse(const Attributes& attrs) {
  const DataType dtype = attrs.Dtype("dtype");
  return Params{dtype, RequestedShape(attrs), ElementBits(ParseValue(attrs), dtype)};
}

void InferRequested(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  ctx.SetOutputType(0, {params.dtype, params.shape.fixed()});
}

void InferShape(ShapeContext& ctx) {
  ctx.RequireElements(kValueTensor, 1);
  InferRequested(ctx);
}

void FillCpu(const KernelContext& ctx) { FillOutput(ctx, ctx.params<Params>().value_bits); }

void FillConstantCpu(const KernelContext& ctx) {
  if (!ctx.HasInput(kValueTensor)) return FillCpu(ctx);
  const Number value = VisitDataType(ctx.InputType(kValueTensor).dtype, [&]<typename T>(T) {
    return Number(std::conditional_t<std::is_integral_v<T>, int64_t, double>{*ctx.Input<T>(kValueTensor)});
  });
  FillOutput(ctx, ElementBits(value, ctx.OutputType(0).dtype));
}

void InferBatchSizeLike(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  ctx.SetOutputType(0, {params.dtype, params.shape.WithBatchOf(ctx.InputType(0), /*counts_sequences=*/true)});
}

std::any ParseLike(const Attributes& attrs) {
  return LikeParams{attrs.Int("dtype", -1) < 0 ? std::nullopt : std::optional(attrs.Dtype("dtype")),
                    NumberAttribute(attrs, "value")};
}

void InferLike(ShapeContext& ctx) {
  const auto& params = ctx.params<LikeParams>();
  const DataType dtype = params.dtype.value_or(ctx.InputType(0).dtype);
  ctx.SetOutput(0, ctx.InputShape(0), dtype);
  ctx.SetPlan(ElementBits(params.value, dtype));
}

void FillLikeCpu(const KernelContext& ctx) { FillOutput(ctx, ctx.plan<uint64_t>()); }

std::any ParseList(const Attributes& attrs) {
  const TensorType type{attrs.Dtype("dtype"), Shape(attrs.Ints("shape"))};
  return ListParams{type, PackValues(ListedValues(attrs), type)};
}

void AssignValueCpu(const KernelContext& ctx) {
  const std::vector<std::byte>& contents = ctx.params<ListParams>().contents;
  ParallelCopy(ctx.team(), ctx.Output<void>(0), contents.data(), contents.size());
}

}  // namespace
}  // namespace fill_constant

void AddFillOps(OpRegistry& registry) {
  using namespace fill_constant;
  const auto add = [&](OpDef op, KernelFunction kernel) {
    op.outputs = {"Out"};
    op.flops = NoFlops;
    op.kernels = {{.dtype = std::nullopt, .run = kernel}};
    registry.Add(std::move(op));
  };
  add({.type = "fill_constant",
       .doc = "A tensor of one value.",
       .inputs = {{"ValueTensor", kOptional}},
       .attribute_inputs = ShapeInputs(),
       .resolve = Resolve,
       .parse = Parse,
       .infer_shape = InferShape},
      FillConstantCpu);
  add({.type = "empty",
       .doc = "A tensor whose contents do not matter. scull makes them zero.",
       .attribute_inputs = ShapeInputs(),
       .parse = Parse,
       .infer_shape = InferRequested},
      FillCpu);
  add({.type = "fill_constant_batch_size_like",
       .doc = "fill_constant, with one size taken from the input or from its number of sequences.",
       .inputs = {{"Input", kShapeOnly}},
       .resolve = Resolve,
       .parse = Parse,
       .infer_shape = InferBatchSizeLike},
      FillCpu);
  OpDef like{.type = "fill_any_like",
             .doc = "One value, in the input's shape.",
             .inputs = {{"X", kShapeOnly}},
             .parse = ParseLike,
             .infer_shape = InferLike};
  add(like, FillLikeCpu);
  like.type = "fill_zeros_like";
  like.doc = "Zeros, in the input's shape.";
  add(like, FillLikeCpu);
  add({.type = "assign_value",
       .doc = "A tensor of the values that the attributes list.",
       .parse = ParseList,
       .infer_shape = [](ShapeContext& ctx) { ctx.SetOutputType(0, ctx.params<ListParams>().type); }},
      AssignValueCpu);
}

}  // namespace scull::core
