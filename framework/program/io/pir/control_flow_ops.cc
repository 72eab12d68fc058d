// PIR's blocks yield values. ProgramDesc's write to the variables around them.
#include <unordered_set>

#include "framework/program/io/pir/translator.h"
#include "platform/error.h"

namespace scull::core::pir {
namespace {

// As if all at once, since a loop's values may trade places.
void AssignAll(Translator& translator, const std::vector<Value>& sources, const std::vector<Value>& targets) {
  Require(sources.size() == targets.size(), "it has {} values where {} are needed", sources.size(), targets.size());
  std::vector<std::pair<std::string, std::string>> copies;
  std::unordered_set<std::string> written;
  for (size_t i = 0; i < sources.size(); ++i) {
    const Value& source = sources[i];
    const Value& target = targets[i];
    // Python's variables may be unset on one path.
    if (source.names.empty() || target.names.empty()) continue;
    Require(source.type.kind != Type::kList && target.type.kind != Type::kList, "its value {} is a list", i);
    if (source.names == target.names) continue;
    const bool is_lost = written.contains(source.names[0]);
    copies.emplace_back(is_lost ? translator.Compute({.type = "assign", .inputs = {{"X", source.names}}}, source.type)
                                : source.names[0],
                        target.names[0]);
    written.insert(target.names[0]);
  }
  for (const auto& [from, to] : copies) translator.Assign(from, to);
}

std::vector<Value> DeclareResults(Translator& translator, const Op& op) {
  std::vector<Value> values;
  values.reserve(op.results.size());
  for (const Result& result : op.results) values.push_back(translator.Declare(op, result));
  return values;
}

Arguments Written(const std::vector<Value>& values) {
  Arguments outputs;
  for (const Value& value : values) {
    for (const std::string& name : value.names) outputs["Out"].push_back(name);
  }
  return outputs;
}

void TranslateIf(Translator& translator, const Op& op) {
  Require(op.regions.size() == 2, "it has {} branches", op.regions.size());
  const std::string& condition = translator.Input(op, 0);
  // A branch of just a yield of nothing is how an absent `else` is written.
  const Block& otherwise = op.regions[1];
  const bool has_else = !op.results.empty() || otherwise.ops.size() > 1 ||
                        (otherwise.ops.size() == 1 && otherwise.ops[0].name != "cf.yield");
  std::vector<std::string> conditions = {condition};
  if (has_else) {
    conditions.push_back(
        translator.Compute({.type = "logical_not", .inputs = {{"X", {condition}}}}, translator.Operand(op, 0).type));
  }
  const std::vector<Value> results = DeclareResults(translator, op);
  for (size_t branch = 0; branch < conditions.size(); ++branch) {
    const int block = translator.OpenBlock();
    AssignAll(translator, translator.TranslateOps(op.regions[branch]), results);
    translator.CloseBlock();
    translator.Emit({.type = "conditional_block",
                     .inputs = {{"Cond", {conditions[branch]}}},
                     .outputs = Written(results),
                     .attrs = {{"is_scalar_condition", true}},
                     .sub_block = block});
  }
  for (size_t i = 0; i < results.size(); ++i) translator.Define(op.results[i].id, results[i]);
}

// The results' variables hold the loop's values throughout.
void TranslateWhile(Translator& translator, const Op& op) {
  Require(op.regions.size() == 1 && op.regions[0].arguments.size() == op.results.size(),
          "its body does not take an argument for each result");
  const Block& body = op.regions[0];
  translator.Input(op, 0);
  std::vector<Value> initial;
  initial.reserve(op.operands.size());
  for (size_t i = 0; i < op.operands.size(); ++i) initial.push_back(translator.Operand(op, i));
  std::vector<Value> state = DeclareResults(translator, op);
  const std::string condition = translator.Temporary(initial[0].type);
  state.insert(state.begin(), {.type = initial[0].type, .names = {condition}});
  AssignAll(translator, initial, state);

  const int block = translator.OpenBlock();
  for (size_t i = 0; i < body.arguments.size(); ++i) translator.Define(body.arguments[i].id, state[i + 1]);
  const std::vector<Value> next = translator.TranslateOps(body);
  Require(!next.empty() && !next[0].names.empty(), "its body yields no condition");
  AssignAll(translator, next, state);
  translator.CloseBlock();
  translator.Emit(
      {.type = "while", .inputs = {{"Condition", {condition}}}, .outputs = Written(state), .sub_block = block});
  for (size_t i = 0; i < op.results.size(); ++i) translator.Define(op.results[i].id, state[i + 1]);
}

}  // namespace

void AddControlFlowOps(OpFunctions& functions) {
  functions.insert({{"pd_op.if", TranslateIf}, {"pd_op.while", TranslateWhile}});
}

}  // namespace scull::core::pir
