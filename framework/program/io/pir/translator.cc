#include "framework/program/io/pir/translator.h"

#include <utility>

#include "framework/program/io/pir/rules.h"
#include "framework/program/io/pir/translate.h"
#include "platform/error.h"
#include "platform/text.h"

namespace scull::core::pir {
namespace {

// Each use of a value repeats its names, so a small file could ask for any amount of memory.
constexpr int64_t kNameBytesPerFileByte = 16;

OpFunction FindFunction(const Op& op) {
  static const OpFunctions kFunctions = [] {
    OpFunctions functions;
    AddStructureOps(functions);
    AddControlFlowOps(functions);
    AddCompositeOps(functions);
    return functions;
  }();
  const auto found = FindByOpName(kFunctions, op);
  return found == kFunctions.end() ? nullptr : found->second;
}

std::string_view WithoutDialect(const Op& op) { return std::string_view(op.name).substr(op.name.find('.') + 1); }

const std::string& OnlyName(const Value& value, const char* side, size_t index) {
  Require(value.names.size() == 1 && value.type.kind != Type::kList, "its {} {} is not a tensor", side, index);
  return value.names[0];
}

}  // namespace

Translator::Translator(const Block& top, size_t file_bytes)
    : survey_(top),
      taken_names_(survey_.given_names),
      name_bytes_left_(kNameBytesPerFileByte * static_cast<int64_t>(file_bytes)) {
  taken_names_.insert(kEmptyName);
  program_.feed_list = UnusedName("feed");
  program_.fetch_list = UnusedName("fetch");
  OpenBlock();
}

LegacyProgram Translator::Finish() {
  program_.RemoveUnreadConstants();
  return std::move(program_);
}

std::vector<Value> Translator::TranslateOps(const Block& block) {
  const Op* outer = current_op_;
  std::vector<Value> yielded;
  for (const Op& op : block.ops) {
    current_op_ = &op;
    if (op.name != "cf.yield") {
      TranslateOp(op);
      continue;
    }
    Require(&op == &block.ops.back(), "it is not the last op of its block");
    for (size_t i = 0; i < op.operands.size(); ++i) yielded.push_back(Operand(op, i));
  }
  current_op_ = outer;
  return yielded;
}

void Translator::TranslateOp(const Op& op) {
  const bool is_seed = &op == survey_.gradient_seed;
  if (is_seed) {
    MarkLoss(Operand(op, 0));
    role_ = kLossGradientRole;
  }
  if (const OpFunction function = FindFunction(op)) {
    function(*this, op);
  } else {
    Emit(ApplyRule(*this, op));
  }
  if (is_seed) role_ = kBackwardRole;
}

void Translator::MarkLoss(const Value& loss) {
  const std::string& name = OnlyName(loss, "operand", 0);
  std::vector<LegacyOp>& ops = program_.blocks[0].ops;
  for (auto op = ops.rbegin(); op != ops.rend(); ++op) {
    const auto main = op->outputs.find(op->outputs.contains("Loss") ? "Loss" : "Out");
    if (main == op->outputs.end() || main->second != loss.names) continue;
    op->attrs["op_role"] = kLossRole;
    return;
  }
  if (!survey_.has_fetches) EmitFetch(name, 0);  // It is one of a list, say, which a role cannot single out.
}

int Translator::OpenBlock() {
  program_.blocks.push_back({.parent = block_});
  ids_by_open_block_.emplace_back();
  return block_ = static_cast<int>(program_.blocks.size()) - 1;
}

void Translator::CloseBlock() {
  for (const int64_t id : ids_by_open_block_.back()) values_.erase(id);
  ids_by_open_block_.pop_back();
  block_ = program_.blocks[block_].parent;
}

const Value& Translator::Operand(const Op& op, size_t index) {
  static const Value kAbsentValue;
  const int64_t id = op.Operand(index);
  if (id == kAbsent) return kAbsentValue;
  const auto found = values_.find(id);
  Require(found != values_.end(), "its operand {} is the value {}, which no op before it gives", index, id);
  for (const std::string& name : found->second.names) name_bytes_left_ -= std::ssize(name);
  Require(name_bytes_left_ >= 0, "long names or lists are used too often for a file of this size");
  return found->second;
}

const std::string& Translator::Input(const Op& op, size_t index) {
  return OnlyName(Operand(op, index), "operand", index);
}

Value Translator::Declare(const Op& op, const Result& result) {
  Value value{.type = result.type, .persistable = result.persistable};
  if (result.type.kind == Type::kNone) return value;
  const std::string name = fmt::format("{}.{}", WithoutDialect(op), result.id);
  if (result.type.kind == Type::kList) {
    for (const Type& element : result.type.elements) {
      value.names.push_back(
          element.kind == Type::kNone ? kEmptyName : AddVar(fmt::format("{}.{}", name, value.names.size()), element));
    }
  } else if (const auto given = survey_.names.find(result.id);
             given != survey_.names.end() && !program_.blocks[0].vars.contains(given->second)) {
    Global(given->second, result.type);
    value.names = {given->second};
  } else {
    value.names = {AddVar(name, result.type)};
  }
  return value;
}

Value& Translator::Define(int64_t id, Value value) {
  // Nothing can read an absent result, so they all share a place.
  if (id == kAbsent) return values_[kAbsent] = std::move(value);
  const auto [place, is_new] = values_.emplace(id, std::move(value));
  Require(is_new, "it gives the value {}, which another op has given", id);
  ids_by_open_block_.back().push_back(id);
  return place->second;
}

Value& Translator::DefineResult(const Op& op, size_t index) {
  Require(index < op.results.size(), "it has {}, which is too few", Count(op.results.size(), "result"));
  const Result& result = op.results[index];
  const std::optional<size_t> operand = OverwrittenOperand(op, index);
  if (!operand || op.Operand(*operand) == kAbsent) return Define(result.id, Declare(op, result));
  Value value = Operand(op, *operand);
  if (result.type.kind == Type::kTensor && value.type.kind == Type::kTensor) value.type = result.type;
  value.constant = {};
  return Define(result.id, std::move(value));
}

const std::string& Translator::Output(const Op& op, size_t index) {
  return OnlyName(DefineResult(op, index), "result", index);
}

std::string Translator::Temporary(const Type& type) { return AddVar(fmt::format("tmp.{}", taken_names_.size()), type); }

LegacyVar& Translator::Global(const std::string& name, const Type& type) {
  return program_.blocks[0].vars.try_emplace(name, LegacyVar{.type = type}).first->second;
}

std::string Translator::AddVar(std::string name, const Type& type) {
  name = UnusedName(std::move(name));
  program_.blocks[block_].vars.emplace(name, LegacyVar{.type = type});
  return name;
}

std::string Translator::UnusedName(std::string name) {
  while (!taken_names_.insert(name).second) name += fmt::format("_{}", taken_names_.size());
  return name;
}

LegacyOp& Translator::Emit(LegacyOp op) {
  if (!current_op_->layer.empty()) op.attrs["op_namescope"] = current_op_->layer;
  if (const int64_t role = op.outputs.contains("ParamOut") ? kOptimizeRole : role_; role != 0)
    op.attrs["op_role"] = role;
  return program_.blocks[block_].ops.emplace_back(std::move(op));
}

std::string Translator::Compute(LegacyOp op, const Type& type) {
  std::string name = Temporary(type);
  op.outputs["Out"] = {name};
  Emit(std::move(op));
  return name;
}

void Translator::Assign(const std::string& from, const std::string& to) {
  if (from != to) Emit({.type = "assign", .inputs = {{"X", {from}}}, .outputs = {{"Out", {to}}}});
}

void Translator::EmitFeed(const std::string& name) {
  program_.blocks[0].ops.push_back({.type = "feed",
                                    .inputs = {{"X", {program_.feed_list}}},
                                    .outputs = {{"Out", {name}}},
                                    .attrs = {{"col", feed_count_++}}});
}

void Translator::EmitFetch(const std::string& name, int64_t column) {
  program_.blocks[0].ops.push_back({.type = "fetch",
                                    .inputs = {{"X", {name}}},
                                    .outputs = {{"Out", {program_.fetch_list}}},
                                    .attrs = {{"col", column}}});
}

void Translate(std::string_view json, const std::string& path, proto::ProgramDesc& desc) {
  const Block top = ParseModule(json, path);
  Translator translator(top, json.size());
  try {
    translator.TranslateOps(top);
  } catch (const Error& error) {
    const Op& op = *translator.current_op();
    Fail("{}, op {} ({}): {}; export the model again", Printable(path), op.number, Printable(op.name), error.what());
  }
  translator.Finish().WriteTo(desc);
}

}  // namespace scull::core::pir
