#include "framework/program/io/pir/legacy_program.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <unordered_set>
#include <utility>

#include "proto/framework.pb.h"

namespace scull::core::pir {
namespace {

using proto::VarType;

bool FitsInt32(int64_t value) { return std::in_range<int32_t>(value); }
bool FitsFloat(double value) {
  return !std::isfinite(value) || (std::abs(value) <= FLT_MAX && static_cast<float>(value) == value);
}

// Each number takes the narrowest type that holds it.
struct AttributeWriter {
  proto::OpDesc::Attr& attr;

  void operator()(std::monostate /*unknown*/) const {}
  void operator()(bool flag) const {
    attr.set_type(proto::BOOLEAN);
    attr.set_b(flag);
  }
  void operator()(int64_t value) const {
    attr.set_type(FitsInt32(value) ? proto::INT : proto::LONG);
    FitsInt32(value) ? attr.set_i(static_cast<int32_t>(value)) : attr.set_l(value);
  }
  void operator()(double value) const {
    attr.set_type(FitsFloat(value) ? proto::FLOAT : proto::FLOAT64);
    FitsFloat(value) ? attr.set_f(static_cast<float>(value)) : attr.set_float64(value);
  }
  void operator()(const std::string& text) const {
    attr.set_type(proto::STRING);
    attr.set_s(text);
  }
  void operator()(const std::vector<int64_t>& values) const {
    const bool narrow = std::ranges::all_of(values, FitsInt32);
    attr.set_type(narrow ? proto::INTS : proto::LONGS);
    for (const int64_t value : values) narrow ? attr.add_ints(static_cast<int32_t>(value)) : attr.add_longs(value);
  }
  void operator()(const std::vector<double>& values) const {
    const bool narrow = std::ranges::all_of(values, FitsFloat);
    attr.set_type(narrow ? proto::FLOATS : proto::FLOAT64S);
    for (const double value : values) narrow ? attr.add_floats(static_cast<float>(value)) : attr.add_float64s(value);
  }
  void operator()(const std::vector<std::string>& texts) const {
    attr.set_type(proto::STRINGS);
    for (const std::string& text : texts) attr.add_strings(text);
  }
};

void WriteSlots(const Arguments& arguments, google::protobuf::RepeatedPtrField<proto::OpDesc::Var>& slots) {
  for (const auto& [name, variables] : arguments) {
    proto::OpDesc::Var& slot = *slots.Add();
    slot.set_parameter(name);
    for (const std::string& variable : variables) slot.add_arguments(variable);
  }
}

void WriteOp(const LegacyOp& op, proto::OpDesc& desc) {
  const auto add_attribute = [&](const std::string& name) -> proto::OpDesc::Attr& {
    proto::OpDesc::Attr& attr = *desc.add_attrs();
    attr.set_name(name);
    return attr;
  };
  desc.set_type(op.type);
  WriteSlots(op.inputs, *desc.mutable_inputs());
  WriteSlots(op.outputs, *desc.mutable_outputs());
  for (const auto& [name, value] : op.attrs) std::visit(AttributeWriter{add_attribute(name)}, value);
  for (const auto& [name, variables] : op.tensor_attrs) {
    proto::OpDesc::Attr& attr = add_attribute(name);
    const bool is_single = variables.size() == 1;
    attr.set_type(is_single ? proto::VAR : proto::VARS);
    for (const std::string& variable : variables)
      is_single ? attr.set_var_name(variable) : attr.add_vars_name(variable);
  }
  if (op.sub_block) {
    proto::OpDesc::Attr& attr = add_attribute("sub_block");
    attr.set_type(proto::BLOCK);
    attr.set_block_idx(*op.sub_block);
  }
}

void WriteType(const Type& type, VarType& desc) {
  VarType::TensorDesc* tensor = nullptr;
  if (type.kind == Type::kTensor) {
    desc.set_type(VarType::LOD_TENSOR);
    tensor = desc.mutable_lod_tensor()->mutable_tensor();
  } else if (type.kind == Type::kArray) {
    desc.set_type(VarType::LOD_TENSOR_ARRAY);
    tensor = desc.mutable_tensor_array()->mutable_tensor();
  } else if (type.kind == Type::kSparseRows) {
    desc.set_type(VarType::SELECTED_ROWS);
    tensor = desc.mutable_selected_rows();
  } else {
    desc.set_type(VarType::RAW);
    return;
  }
  if (type.dtype != kUndefinedDtype) tensor->set_data_type(static_cast<VarType::Type>(type.dtype));
  for (const int64_t dim : type.dims) tensor->add_dims(dim);
}

void WriteVar(const std::string& name, const LegacyVar& var, proto::VarDesc& desc) {
  desc.set_name(name);
  WriteType(var.type, *desc.mutable_type());
  if (var.persistable) desc.set_persistable(true);
  if (var.is_parameter) desc.set_is_parameter(true);
  if (var.is_feed) desc.set_need_check_feed(true);
}

void WriteCallersList(const std::string& name, VarType::Type kind, proto::VarDesc& desc) {
  desc.set_name(name);
  desc.mutable_type()->set_type(kind);
  desc.set_persistable(true);
}

}  // namespace

void LegacyProgram::RemoveUnreadConstants() {
  // Backwards, readers come before what they read: a block comes after its parent.
  std::unordered_set<std::string> read;
  for (auto block = blocks.rbegin(); block != blocks.rend(); ++block) {
    std::vector<LegacyOp> kept;
    for (auto op = block->ops.rbegin(); op != block->ops.rend(); ++op) {
      if (op->only_if_read && !read.contains(op->outputs.begin()->second.front())) {
        block->vars.erase(op->outputs.begin()->second.front());
        continue;
      }
      for (const Arguments* side : {&op->inputs, &op->tensor_attrs}) {
        for (const auto& [slot, names] : *side) read.insert(names.begin(), names.end());
      }
      kept.push_back(std::move(*op));
    }
    std::ranges::reverse(kept);
    block->ops = std::move(kept);
  }
}

void LegacyProgram::WriteTo(proto::ProgramDesc& desc) const {
  for (const LegacyBlock& block : blocks) {
    proto::BlockDesc& block_desc = *desc.add_blocks();
    block_desc.set_idx(desc.blocks_size() - 1);
    block_desc.set_parent_idx(block.parent);
    for (const auto& [name, var] : block.vars) WriteVar(name, var, *block_desc.add_vars());
    for (const LegacyOp& op : block.ops) WriteOp(op, *block_desc.add_ops());
  }
  WriteCallersList(feed_list, VarType::FEED_MINIBATCH, *desc.mutable_blocks(0)->add_vars());
  WriteCallersList(fetch_list, VarType::FETCH_LIST, *desc.mutable_blocks(0)->add_vars());
}

}  // namespace scull::core::pir
