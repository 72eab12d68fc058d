// The ops that compute nothing: they name values, pack them into lists, or stand for constants.
#include <algorithm>
#include <cfloat>
#include <cmath>

#include "framework/program/io/pir/translator.h"
#include "platform/error.h"

namespace scull::core::pir {
namespace {

// No shape or list of axes is longer.
constexpr size_t kMostConstantElements = 64;

std::string RequireGivenName(const Op& op) {
  std::string name = GivenName(op);
  Require(!name.empty(), "it has no name");
  return name;
}

const Result& OnlyResult(const Op& op) {
  Require(op.results.size() == 1, "it has {} results but gives one", op.results.size());
  return op.results[0];
}

// An optimizer's state is data that is persistable. An RNN's dropout state is a parameter that is not, and is never
// read.
void TranslateSource(Translator& translator, const Op& op) {
  const std::string name = RequireGivenName(op);
  const Result& result = OnlyResult(op);
  Require(result.type.kind != Type::kNone && result.type.kind != Type::kList, "its result is not a tensor");
  LegacyVar& var = translator.Global(name, result.type);
  const bool is_parameter = op.name == "builtin.parameter";
  if (result.persistable) {
    var.persistable = true;
    var.is_parameter = is_parameter;
  } else if (!is_parameter && !var.is_feed) {
    var.is_feed = true;
    translator.EmitFeed(name);
  }
  translator.Define(result.id, {.type = result.type, .names = {name}, .persistable = result.persistable});
}

// Most values have had their given name from the start, and then this copies nothing.
LegacyVar& GiveName(Translator& translator, const Op& op, const std::string& name) {
  translator.Assign(translator.Input(op, 0), name);
  return translator.Global(name, translator.Operand(op, 0).type);
}

void TranslateSetParameter(Translator& translator, const Op& op) {
  LegacyVar& var = GiveName(translator, op, RequireGivenName(op));
  var.persistable = var.is_parameter = true;
}

void TranslateShadowOutput(Translator& translator, const Op& op) {
  LegacyVar& var = GiveName(translator, op, RequireGivenName(op));
  if (translator.Operand(op, 0).persistable && !translator.survey().has_fetches) var.persistable = true;
}

void TranslateFetch(Translator& translator, const Op& op) {
  const std::string name = RequireGivenName(op);
  const auto* column = op.Find<int64_t>("col");
  Require(column != nullptr, "it has no column");
  GiveName(translator, op, name);
  translator.EmitFetch(name, *column);
  for (const Result& result : op.results) translator.Define(result.id, translator.Operand(op, 0));
}

void TranslateShare(Translator& translator, const Op& op) {
  translator.Define(OnlyResult(op).id, translator.Operand(op, 0));
}

// An RNN's weights are moved side by side for cuDNN's sake, which changes none of them.
void TranslateCoalesce(Translator& translator, const Op& op) {
  const bool* copies = op.Find<bool>("copy_data");
  if (copies != nullptr && *copies && op.results.size() == 2 && !translator.survey().used.contains(op.results[1].id)) {
    translator.Define(op.results[0].id, translator.Operand(op, 0));
  } else {
    translator.Emit(ApplyRule(translator, op));
  }
}

void TranslateCombine(Translator& translator, const Op& op) {
  Value list{.type = {.kind = Type::kList}};
  std::vector<int64_t> integers;
  for (size_t i = 0; i < op.operands.size(); ++i) {
    const Value& element = translator.Operand(op, i);
    list.names.push_back(element.names.empty() ? kEmptyName : translator.Input(op, i));
    list.type.elements.push_back(element.type);
    const auto* constant = std::get_if<std::vector<int64_t>>(&element.constant);
    if (constant != nullptr && constant->size() == 1) integers.push_back(constant->front());
  }
  if (integers.size() == list.names.size() && integers.size() <= kMostConstantElements) list.constant = integers;
  translator.Define(OnlyResult(op).id, std::move(list));
}

Value Element(const Value& list, size_t index) {
  Require(list.type.kind == Type::kList && index < list.names.size(), "its operand has no element {}", index);
  if (list.names[index] == kEmptyName) return {};
  return {.type = list.type.elements[index], .names = {list.names[index]}};
}

void TranslateSplit(Translator& translator, const Op& op) {
  const Value& list = translator.Operand(op, 0);
  for (size_t i = 0; i < op.results.size(); ++i) {
    translator.Define(op.results[i].id, list.names.empty() ? Value() : Element(list, i));
  }
}

void TranslateElement(Translator& translator, const Op& op) {
  const auto* index = op.Find<int64_t>("index");
  Require(index != nullptr && *index >= 0, "it has no index");
  translator.Define(OnlyResult(op).id, Element(translator.Operand(op, 0), *index));
}

// The op goes if every reader takes the constant as an attribute.
void EmitConstant(Translator& translator, const Op& op, LegacyOp legacy, Attribute constant) {
  const int64_t id = OnlyResult(op).id;
  const Survey& survey = translator.survey();
  if (constant.index() != 0 && !op.IsInPlace() && !survey.overwritten.contains(id) && !survey.names.contains(id) &&
      survey.used.contains(id) && legacy.outputs.size() == 1 && op.results[0].type.kind == Type::kTensor) {
    translator.SetConstant(id, std::move(constant));
    legacy.only_if_read = true;
  }
  translator.Emit(std::move(legacy));
}

// The elements as the tensor would hold them. Empty if they are many, or of a type that no attribute has.
Attribute FilledElements(const Op& op) {
  const auto* shape = op.Find<std::vector<int64_t>>("shape");
  const auto* real = op.Find<double>("value");
  const auto* integer = op.Find<int64_t>("value");
  if (shape == nullptr || shape->size() > 1 || (real == nullptr && integer == nullptr)) return {};
  const auto count = static_cast<size_t>(shape->empty() ? 1 : shape->front());
  if (count > kMostConstantElements) return {};
  const double value = real != nullptr ? *real : static_cast<double>(*integer);
  const std::optional<DataType> dtype = DataTypeFromPaddle(OnlyResult(op).type.dtype);
  if (dtype == DataType::kFloat64 || (dtype == DataType::kFloat32 && !std::isfinite(value))) {
    return std::vector<double>(count, value);
  }
  if (dtype == DataType::kFloat32 && std::abs(value) <= FLT_MAX) {
    return std::vector<double>(count, static_cast<float>(value));
  }
  if ((dtype == DataType::kInt64 && std::abs(value) < 0x1p63) ||
      (dtype == DataType::kInt32 && std::abs(value) < 0x1p31)) {
    return std::vector<int64_t>(count, integer != nullptr ? *integer : static_cast<int64_t>(value));
  }
  return {};
}

void TranslateFull(Translator& translator, const Op& op) {
  EmitConstant(translator, op, ApplyRule(translator, op), FilledElements(op));
}

void TranslateFullIntArray(Translator& translator, const Op& op) {
  const auto* values = op.Find<std::vector<int64_t>>("value");
  Require(values != nullptr, "its value is not a list of integers");
  LegacyOp legacy = ApplyRule(translator, op);
  legacy.attrs["shape"] = std::vector<int64_t>{std::ssize(*values)};
  EmitConstant(translator, op, std::move(legacy), values->size() <= kMostConstantElements ? *values : Attribute());
}

void TranslateStack(Translator& translator, const Op& op) {
  EmitConstant(translator, op, ApplyRule(translator, op), translator.Operand(op, 0).constant);
}

}  // namespace

void AddStructureOps(OpFunctions& functions) {
  functions.insert({{"pd_op.data", TranslateSource},
                    {"pd_op.feed", TranslateSource},
                    {"builtin.parameter", TranslateSource},
                    {"builtin.set_parameter", TranslateSetParameter},
                    {"builtin.shadow_output", TranslateShadowOutput},
                    {"pd_op.fetch", TranslateFetch},
                    {"pd_op.share_data_", TranslateShare},
                    {"pd_op.coalesce_tensor", TranslateCoalesce},
                    {"builtin.combine", TranslateCombine},
                    {"builtin.split", TranslateSplit},
                    {"builtin.slice", TranslateElement},
                    {"pd_op.full", TranslateFull},
                    {"pd_op.full_int_array", TranslateFullIntArray},
                    {"pd_op.stack", TranslateStack}});
}

}  // namespace scull::core::pir
