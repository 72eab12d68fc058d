// The PIR ops that take several ProgramDesc ops.
#include <algorithm>
#include <utility>

#include "framework/program/io/pir/translator.h"
#include "platform/error.h"

namespace scull::core::pir {
namespace {

Type TensorOf(DataType dtype, std::vector<int64_t> dims) {
  return {.kind = Type::kTensor, .dtype = static_cast<int64_t>(dtype), .dims = std::move(dims)};
}

LegacyOp Cast(const std::string& name, int64_t from, int64_t to) {
  return {.type = "cast", .inputs = {{"X", {name}}}, .attrs = {{"in_dtype", from}, {"out_dtype", to}}};
}

LegacyOp Binary(const char* type, const std::string& x, const std::string& y) {
  return {.type = type, .inputs = {{"X", {x}}, {"Y", {y}}}};
}

// The operand's variable, or a copy of it in another element type.
std::string InputAs(Translator& translator, const Op& op, size_t index, int64_t dtype) {
  const std::string& name = translator.Input(op, index);
  Type type = translator.Operand(op, index).type;
  const int64_t own = std::exchange(type.dtype, dtype);
  return own == dtype ? name : translator.Compute(Cast(name, own, dtype), type);
}

int64_t ResultDtype(const Op& op) { return op.results.empty() ? kUndefinedDtype : op.results[0].type.dtype; }

void EmitResult(Translator& translator, const Op& op, LegacyOp legacy) {
  legacy.outputs["Out"] = {translator.Output(op, 0)};
  translator.Emit(std::move(legacy));
}

void TranslateShape64(Translator& translator, const Op& op) {
  const Type narrow = TensorOf(DataType::kInt32, {std::ssize(translator.Operand(op, 0).type.dims)});
  const std::string shape =
      translator.Compute({.type = "shape", .inputs = {{"Input", {translator.Input(op, 0)}}}}, narrow);
  EmitResult(translator, op, Cast(shape, narrow.dtype, static_cast<int64_t>(DataType::kInt64)));
}

void TranslateArange(Translator& translator, const Op& op) {
  LegacyOp range{.type = "range"};
  size_t index = 0;
  for (const char* slot : {"Start", "End", "Step"})
    range.inputs[slot] = {InputAs(translator, op, index++, ResultDtype(op))};
  EmitResult(translator, op, std::move(range));
}

void TranslateMaskedFill(Translator& translator, const Op& op) {
  const std::string& x = translator.Input(op, 0);
  Type type = translator.Operand(op, 0).type;
  const auto like_x = [&](const std::string& name) {
    LegacyOp expand = Binary("expand_as_v2", name, x);
    expand.attrs["target_shape"] = type.dims;
    return translator.Compute(std::move(expand), type);
  };
  LegacyOp where = Binary("where", like_x(InputAs(translator, op, 2, type.dtype)), x);
  type.dtype = static_cast<int64_t>(DataType::kBool);
  where.inputs["Condition"] = {like_x(InputAs(translator, op, 1, type.dtype))};
  EmitResult(translator, op, std::move(where));
}

LegacyOp Unary(const char* type, const std::string& x) { return {.type = type, .inputs = {{"X", {x}}}}; }

// Along the op's own axes.
LegacyOp Reduction(const char* type, const Op& op, const std::string& x, bool keeps_axes) {
  const auto* axes = op.Find<std::vector<int64_t>>("axis");
  const bool* asked = op.Find<bool>("keepdim");
  LegacyOp reduction = Unary(type, x);
  reduction.attrs = {{"dim", axes != nullptr ? *axes : std::vector<int64_t>()},
                     {"keep_dim", keeps_axes || (asked != nullptr && *asked)}};
  return reduction;
}

// Paddle's builds for GPUs write this, var and std as one op each.
void TranslateNanSum(Translator& translator, const Op& op) {
  const std::string x = InputAs(translator, op, 0, ResultDtype(op));
  Type type = translator.Operand(op, 0).type;
  type.dtype = ResultDtype(op);
  LegacyOp where = Binary("where", translator.Compute(Unary("fill_zeros_like", x), type), x);
  where.inputs["Condition"] = {translator.Compute(Unary("isnan_v2", x), TensorOf(DataType::kBool, type.dims))};
  LegacyOp sum = Reduction("reduce_sum", op, translator.Compute(std::move(where), type), false);
  if (op.Operand(1) != kAbsent) sum.tensor_attrs["dim"] = translator.Operand(op, 1).names;
  EmitResult(translator, op, std::move(sum));
}

void TranslateVariance(Translator& translator, const Op& op) {
  const std::string& x = translator.Input(op, 0);
  const Type type = translator.Operand(op, 0).type;
  const Type reduced = op.results.empty() ? Type() : op.results[0].type;
  Type kept = type;
  std::ranges::fill(kept.dims, -1);
  const std::string mean = translator.Compute(Reduction("reduce_mean", op, x, true), kept);
  const std::string distances = translator.Compute(Binary("elementwise_sub", x, mean), type);
  const auto sum = [&](LegacyOp terms) {
    return translator.Compute(Reduction("reduce_sum", op, translator.Compute(std::move(terms), type), false), reduced);
  };
  LegacyOp ones = Unary("fill_any_like", x);
  ones.attrs["value"] = 1.0;
  LegacyOp freedom = Unary("scale", sum(std::move(ones)));
  const double* correction = op.Find<double>("correction");
  freedom.attrs["bias"] = correction != nullptr ? -*correction : -1.0;
  LegacyOp variance = Binary("elementwise_div", sum(Unary("square", distances)), translator.Compute(freedom, reduced));
  EmitResult(translator, op, op.name == "pd_op.std" ? Unary("sqrt", translator.Compute(variance, reduced)) : variance);
}

// The sum over the axes along which the target would be broadcast, which is the gradient of that broadcast.
void TranslateReduceAs(Translator& translator, const Op& op) {
  const std::string& x = translator.Input(op, 0);
  translator.Emit({.type = "elementwise_add_grad",
                   .inputs = {{"X", {x}}, {"Y", {translator.Input(op, 1)}}, {"Out@GRAD", {x}}},
                   .outputs = {{"Y@GRAD", {translator.Output(op, 0)}}}});
}

// An element of an array, where a negative index counts from the end.
void TranslateArrayElement(Translator& translator, const Op& op) {
  const Type integer = TensorOf(DataType::kInt64, {1});
  const Type flag = TensorOf(DataType::kBool, {1});
  const std::string& array = translator.Input(op, 0);
  const Value& starts = translator.Operand(op, 1);
  const std::string index =
      starts.type.kind == Type::kList && starts.names.size() == 1 ? starts.names[0] : translator.Input(op, 1);
  const int64_t index_dtype = (starts.type.kind == Type::kList ? starts.type.elements[0] : starts.type).dtype;
  const std::string given = translator.Compute(Cast(index, index_dtype, integer.dtype), integer);
  const std::string zero = translator.Compute({.type = "fill_zeros_like", .inputs = {{"X", {given}}}}, integer);
  const std::string is_negative = translator.Compute(Binary("less_than", given, zero), flag);
  const std::string length = translator.Compute({.type = "lod_array_length", .inputs = {{"X", {array}}}}, integer);
  const std::string wraps = translator.Compute(Cast(is_negative, flag.dtype, integer.dtype), integer);
  const std::string offset = translator.Compute(Binary("elementwise_mul", wraps, length), integer);
  const std::string position = translator.Compute(Binary("elementwise_add", given, offset), integer);
  EmitResult(translator, op, {.type = "read_from_array", .inputs = {{"X", {array}}, {"I", {position}}}});
}

// It works in place, though its name does not say so.
void TranslateArrayPop(Translator& translator, const Op& op) {
  Require(op.results.size() == 2, "it has {} results", op.results.size());
  const std::string array = translator.Input(op, 0);
  const auto* index = op.Find<int64_t>("index");
  translator.Define(op.results[0].id, translator.Operand(op, 0));
  translator.Emit({.type = "array_pop",
                   .inputs = {{"X", {array}}},
                   .outputs = {{"Rest", {array}}, {"Out", {translator.Output(op, 1)}}},
                   .attrs = {{"index", index != nullptr ? *index : -1}}});
}

// Paddle's builds for GPUs write a linear layer as one op, whose weight may be stored either way round.
LegacyOp LinearProduct(Translator& translator, const Op& op, const char* type) {
  const bool* transposes = op.Find<bool>("transpose_weight");
  LegacyOp product = Binary(type, translator.Input(op, 0), translator.Input(op, 1));
  product.attrs["trans_y"] = transposes != nullptr && *transposes;
  return product;
}

void TranslateLinear(Translator& translator, const Op& op) {
  LegacyOp product = LinearProduct(translator, op, "matmul_v2");
  const std::string unbiased = translator.Compute(std::move(product), op.results.empty() ? Type() : op.results[0].type);
  EmitResult(translator, op, Binary("elementwise_add", unbiased, translator.Input(op, 2)));
}

void TranslateLinearGrad(Translator& translator, const Op& op) {
  const std::string& gradient = translator.Input(op, 3);
  LegacyOp product = LinearProduct(translator, op, "matmul_v2_grad");
  LegacyOp sum = Binary("elementwise_add_grad", gradient, translator.Input(op, 2));  // Of X it needs only the shape.
  size_t index = 0;
  for (const auto& [legacy, slot] : {std::pair(&product, "X@GRAD"), {&product, "Y@GRAD"}, {&sum, "Y@GRAD"}}) {
    const Value& result = translator.DefineResult(op, index++);
    if (!result.names.empty()) legacy->outputs[slot] = result.names;
  }
  for (LegacyOp* legacy : {&product, &sum}) {
    legacy->inputs["Out@GRAD"] = {gradient};
    if (!legacy->outputs.empty()) translator.Emit(std::move(*legacy));
  }
}

}  // namespace

void AddCompositeOps(OpFunctions& functions) {
  functions.insert({{"pd_op.shape64", TranslateShape64},
                    {"pd_op.arange", TranslateArange},
                    {"pd_op.masked_fill", TranslateMaskedFill},
                    {"pd_op.slice_array_dense", TranslateArrayElement},
                    {"pd_op.nansum", TranslateNanSum},
                    {"pd_op.std", TranslateVariance},
                    {"pd_op.var", TranslateVariance},
                    {"pd_op.reduce_as", TranslateReduceAs},
                    {"pd_op.array_pop", TranslateArrayPop},
                    {"pd_op.linear_v2", TranslateLinear},
                    {"pd_op.linear_v2_grad", TranslateLinearGrad}});
}

}  // namespace scull::core::pir
