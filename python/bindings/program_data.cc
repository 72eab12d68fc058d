#include "python/bindings/program_data.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "framework/program/io/program_from_proto.h"
#include "platform/error.h"
#include "platform/text.h"
#include "python/bindings/arrays.h"

namespace scull::python {
namespace {

using Attr = proto::OpDesc::Attr;
using Slots = google::protobuf::RepeatedPtrField<proto::OpDesc::Var>;
using Type = proto::VarType;

bool FitsInt32(int64_t value) { return value == static_cast<int32_t>(value); }

void SetIntegers(std::span<const int64_t> values, bool are_long, Attr& attr) {
  attr.set_type(are_long ? proto::LONGS : proto::INTS);
  for (const int64_t value : values) are_long ? attr.add_longs(value) : attr.add_ints(static_cast<int32_t>(value));
}

bool SetArray(nb::handle value, Attr& attr) {
  BorrowedArray array;
  const std::optional<core::TensorView> view = array.TryBorrow(value);
  if (!view) return false;
  const int64_t count = view->type.shape.numel();
  if (view->type.dtype == core::DataType::kFloat32) {
    attr.set_type(proto::FLOATS);
    attr.mutable_floats()->Add(static_cast<const float*>(view->data), static_cast<const float*>(view->data) + count);
  } else if (view->type.dtype == core::DataType::kInt32) {
    attr.set_type(proto::INTS);
    attr.mutable_ints()->Add(static_cast<const int32_t*>(view->data), static_cast<const int32_t*>(view->data) + count);
  } else if (view->type.dtype == core::DataType::kInt64) {
    SetIntegers({static_cast<const int64_t*>(view->data), static_cast<size_t>(count)}, /*are_long=*/true, attr);
  }
  return attr.has_type();
}

bool SetList(nb::handle value, Attr& attr) {
  if (std::vector<int64_t> integers; nb::try_cast(value, integers, /*convert=*/false)) {
    SetIntegers(integers, !std::ranges::all_of(integers, FitsInt32), attr);
  } else if (std::vector<std::string> texts; nb::try_cast(value, texts)) {
    attr.set_type(proto::STRINGS);
    for (std::string& text : texts) attr.add_strings(std::move(text));
  } else if (std::vector<double> reals; nb::try_cast(value, reals)) {
    attr.set_type(proto::FLOATS);
    for (const double real : reals) attr.add_floats(static_cast<float>(real));
  }
  return attr.has_type();
}

// As in Paddle, the value's Python type chooses the attribute's.
bool SetValue(nb::handle value, Attr& attr) {
  if (nb::isinstance<nb::bytes>(value)) return attr.ParseFromString(StringOf(nb::borrow<nb::bytes>(value)));
  if (nb::isinstance<nb::list>(value)) return SetList(value, attr);
  if (nb::isinstance<nb::bool_>(value)) {
    attr.set_type(proto::BOOLEAN);
    attr.set_b(nb::cast<bool>(value));
  } else if (int64_t integer = 0; nb::isinstance<nb::int_>(value) && nb::try_cast(value, integer)) {
    const bool is_long = !FitsInt32(integer) || nb::hasattr(value, "is_long");
    attr.set_type(is_long ? proto::LONG : proto::INT);
    is_long ? attr.set_l(integer) : attr.set_i(static_cast<int32_t>(integer));
  } else if (nb::isinstance<nb::float_>(value)) {
    attr.set_type(proto::FLOAT);
    attr.set_f(static_cast<float>(nb::cast<double>(value)));
  } else if (nb::isinstance<nb::str>(value)) {
    attr.set_type(proto::STRING);
    attr.set_s(nb::cast<std::string>(value));
  }
  return attr.has_type() || SetArray(value, attr);
}

void SetSlots(nb::handle data, Slots& slots) {
  for (const auto [name, variables] : nb::cast<nb::dict>(data)) {
    proto::OpDesc::Var& slot = *slots.Add();
    slot.set_parameter(nb::cast<std::string>(name));
    for (const nb::handle variable : variables) slot.add_arguments(nb::cast<std::string>(variable));
  }
}

void SetOp(nb::handle data, proto::OpDesc& op) {
  op.set_type(nb::cast<std::string>(data[0]));
  SetSlots(data[1], *op.mutable_inputs());
  SetSlots(data[2], *op.mutable_outputs());
  for (const auto [key, value] : nb::cast<nb::dict>(data[3])) {
    Attr& attr = *op.add_attrs();
    const auto name = nb::cast<std::string>(key);
    if (!SetValue(value, attr)) {
      core::Fail("{}: the attribute {} is {}; give a number, a string, or a list of either", core::Printable(op.type()),
                 core::Quote(name), core::Printable(nb::repr(value).c_str()));
    }
    attr.set_name(name);
  }
}

Type::Type TypeFrom(nb::handle code) {
  const int number = nb::cast<int>(nb::int_(code));
  core::Require(Type::Type_IsValid(number), "{} is not one of Paddle's types; use a core.VarDesc.VarType", number);
  return static_cast<Type::Type>(number);
}

void SetVariable(nb::handle data, proto::VarDesc& var) {
  var.set_name(nb::cast<std::string>(data[0]));
  var.set_persistable(nb::cast<bool>(data[5]));
  if (nb::cast<bool>(data[6])) var.set_need_check_feed(true);
  Type& type = *var.mutable_type();
  type.set_type(TypeFrom(data[1]));
  Type::TensorDesc* tensor = nullptr;
  if (type.type() == Type::SELECTED_ROWS) {
    tensor = type.mutable_selected_rows();
  } else if (type.type() == Type::LOD_TENSOR || type.type() == Type::LOD_TENSOR_ARRAY) {
    auto& desc = type.type() == Type::LOD_TENSOR ? *type.mutable_lod_tensor() : *type.mutable_tensor_array();
    desc.set_lod_level(nb::cast<int>(data[4]));
    tensor = desc.mutable_tensor();
  } else {
    return;
  }
  tensor->set_data_type(TypeFrom(data[2]));
  for (const int64_t size : nb::cast<std::vector<int64_t>>(data[3])) tensor->add_dims(size);
}

template <typename Values>
nb::list ListOf(const Values& values) {
  nb::list list;
  for (const auto& value : values) list.append(value);
  return list;
}

nb::dict DataOfSlots(const Slots& slots) {
  nb::dict data;
  for (const proto::OpDesc::Var& slot : slots) data[nb::cast(slot.parameter())] = ListOf(slot.arguments());
  return data;
}

nb::tuple DataOfStoredVariable(const proto::VarDesc& var) {
  const Type& type = var.type();
  const Type::LoDTensorDesc& desc = type.has_tensor_array() ? type.tensor_array() : type.lod_tensor();
  const Type::TensorDesc& tensor = type.has_selected_rows() ? type.selected_rows() : desc.tensor();
  const Type::Type dtype = tensor.has_data_type() ? tensor.data_type() : Type::FP32;
  return nb::make_tuple(var.name(), static_cast<int>(type.type()), static_cast<int>(dtype), ListOf(tensor.dims()),
                        desc.lod_level(), var.persistable(), var.need_check_feed());
}

nb::object PlainValueOf(const core::Attribute& attribute) {
  return std::visit(
      []<typename T>(const T& value) -> nb::object {
        if constexpr (std::is_same_v<T, core::OpaqueAttribute>) {
          return nb::none();
        } else {
          return nb::cast(value);
        }
      },
      attribute);
}

}  // namespace

proto::ProgramDesc ProtoFromData(nb::handle program) {
  proto::ProgramDesc desc;
  for (const nb::handle data : program[0]) {
    proto::BlockDesc& block = *desc.add_blocks();
    block.set_idx(desc.blocks_size() - 1);
    block.set_parent_idx(nb::cast<int>(data[0]));
    for (const nb::handle variable : data[1]) SetVariable(variable, *block.add_vars());
    for (const nb::handle op : data[2]) SetOp(op, *block.add_ops());
  }
  desc.mutable_version()->set_version(nb::cast<int64_t>(program[1]));
  return desc;
}

core::Program ProgramFromData(nb::handle data) {
  core::Program program = core::ProgramFromProto(ProtoFromData(data), "fluid program");
  program.is_pir = nb::cast<int64_t>(data[1]) == kTranslated;
  return program;
}

nb::tuple DataFromProto(const proto::ProgramDesc& program) {
  nb::list blocks;
  for (const proto::BlockDesc& block : program.blocks()) {
    nb::list variables;
    for (const proto::VarDesc& var : block.vars()) variables.append(DataOfStoredVariable(var));
    nb::list ops;
    for (const proto::OpDesc& op : block.ops()) {
      nb::dict attrs;
      for (const Attr& attr : op.attrs()) attrs[nb::cast(attr.name())] = BytesOf(attr.SerializeAsString());
      ops.append(nb::make_tuple(op.type(), DataOfSlots(op.inputs()), DataOfSlots(op.outputs()), attrs));
    }
    blocks.append(nb::make_tuple(block.parent_idx(), variables, ops));
  }
  return nb::make_tuple(blocks, std::max(program.version().version(), program.early_version().version()));
}

nb::tuple DataOfVariable(const std::string& name, const core::VarDesc& var) {
  const int kind = var.is_sparse ? Type::SELECTED_ROWS : Type::LOD_TENSOR;
  const auto dtype = static_cast<int>(var.dtype.value_or(core::DataType::kFloat32));
  return nb::make_tuple(name, kind, dtype, ListOf(var.shape), var.lod_level, var.persistable, var.is_feed);
}

nb::tuple DataOfOp(const core::OpDesc& op) {
  nb::dict attrs;
  for (const auto& [name, value] : op.attrs.values()) attrs[nb::cast(name)] = PlainValueOf(value);
  for (const auto& [name, variables] : op.tensor_attrs) attrs[nb::cast(name)] = nb::none();
  return nb::make_tuple(op.type, op.inputs, op.outputs, attrs);
}

nb::object ValueOf(const Attr& attr) {
  return attr.type() == proto::BOOLEAN ? nb::cast(attr.b()) : PlainValueOf(core::AttributeFromProto(attr));
}

}  // namespace scull::python
