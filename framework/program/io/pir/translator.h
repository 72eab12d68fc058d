// Walks a module, and keeps the variables that stand for its values. What is thrown is a cause, without the place.
#pragma once

#include "framework/program/io/pir/legacy_program.h"
#include "framework/program/io/pir/survey.h"

namespace scull::core::pir {

// What a PIR value has become.
struct Value {
  Type type;
  std::vector<std::string> names;  // One variable, one for each element of a list, or none if the value is absent.
  Attribute constant;              // The elements, if they are few and never change: integers or reals.
  bool persistable = false;

  bool IsConstant() const { return constant.index() != 0; }
};

class Translator {
 public:
  Translator(const Block& top, size_t file_bytes);

  LegacyProgram Finish();
  const Survey& survey() const { return survey_; }
  // The innermost op being translated, if any.
  const Op* current_op() const { return current_op_; }

  // Translates the ops, and returns the values that they yield.
  std::vector<Value> TranslateOps(const Block& block);
  // Between these, ops and variables go to a new block, whose index is returned, and its values are known.
  int OpenBlock();
  void CloseBlock();

  // An absent value past the last operand.
  const Value& Operand(const Op& op, size_t index);
  // The variable of an operand that must be a single tensor or array.
  const std::string& Input(const Op& op, size_t index);

  // New variables for a result, which `Define` then makes known under its id.
  Value Declare(const Op& op, const Result& result);
  Value& Define(int64_t id, Value value);
  // Both of those, except that the result of an in-place op is the variable that it overwrites.
  Value& DefineResult(const Op& op, size_t index);
  // The same, for a result that must be a single tensor or array.
  const std::string& Output(const Op& op, size_t index);
  void SetConstant(int64_t id, Attribute elements) { values_.at(id).constant = std::move(elements); }
  std::string Temporary(const Type& type);

  // A variable of the top block, which is declared with `type` unless it is there already.
  LegacyVar& Global(const std::string& name, const Type& type);

  LegacyOp& Emit(LegacyOp op);
  // Emits an op whose slot Out is a new variable, and returns that.
  std::string Compute(LegacyOp op, const Type& type);
  void Assign(const std::string& from, const std::string& to);
  void EmitFeed(const std::string& name);
  void EmitFetch(const std::string& name, int64_t column);

 private:
  void TranslateOp(const Op& op);
  void MarkLoss(const Value& loss);
  std::string AddVar(std::string name, const Type& type);
  std::string UnusedName(std::string name);

  Survey survey_;
  LegacyProgram program_;
  std::unordered_map<int64_t, Value> values_;
  std::vector<std::vector<int64_t>> ids_by_open_block_;
  std::unordered_set<std::string> taken_names_;
  int64_t name_bytes_left_;
  int block_ = -1;
  const Op* current_op_ = nullptr;
  int64_t role_ = 0;
  int64_t feed_count_ = 0;
};

// For the ops that take more than a rule.
using OpFunction = void (*)(Translator& translator, const Op& op);
using OpFunctions = std::map<std::string_view, OpFunction>;

void AddStructureOps(OpFunctions& functions);
void AddControlFlowOps(OpFunctions& functions);
void AddCompositeOps(OpFunctions& functions);

// The op that the rule for `op` makes of it, with the results defined. Without a rule, it keeps its PIR name.
LegacyOp ApplyRule(Translator& translator, const Op& op);

}  // namespace scull::core::pir
