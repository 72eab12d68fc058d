#include "framework/program/io/program_from_proto.h"

#include <algorithm>

#include "framework/core/tensor.h"
#include "framework/program/io/traceback.h"
#include "platform/error.h"
#include "platform/text.h"

namespace scull::core {
namespace {

template <typename T, typename Repeated>
Attribute ListOf(const Repeated& values) {
  return std::vector<T>(values.begin(), values.end());
}

Attribute FromScalar(const proto::Scalar& scalar) {
  switch (scalar.type()) {
    case proto::Scalar::BOOLEAN:
      return int64_t{scalar.b()};
    case proto::Scalar::LONG:
      return int64_t{scalar.i()};
    case proto::Scalar::FLOAT64:
      return scalar.r();
    default:
      return OpaqueAttribute{"a complex number"};
  }
}

Attribute FromScalars(const proto::OpDesc::Attr& attr) {
  std::vector<int64_t> integers;
  std::vector<double> reals;
  for (const proto::Scalar& scalar : attr.scalars()) {
    Attribute value = FromScalar(scalar);
    if (std::holds_alternative<OpaqueAttribute>(value)) return value;
    const int64_t* integer = std::get_if<int64_t>(&value);
    if (integer != nullptr) integers.push_back(*integer);
    reals.push_back(integer != nullptr ? static_cast<double>(*integer) : std::get<double>(value));
  }
  return integers.size() == reals.size() ? Attribute(integers) : Attribute(reals);
}

// The innermost frame of a Python traceback that is not Paddle's own: `File "train.py", line 7, in main`.
std::string UsersSourceLine(const proto::OpDesc::Attr& callstack) {
  for (auto frame = callstack.strings().rbegin(); frame != callstack.strings().rend(); ++frame) {
    const size_t start = frame->find("File \"");
    if (start == std::string::npos) continue;
    std::string line = frame->substr(start, frame->find('\n', start) - start);
    const bool is_paddles = line.find("/paddle/") != std::string::npos || line.find("\\paddle\\") != std::string::npos;
    if (!is_paddles || callstack.strings_size() == 1) return line;
  }
  return "";
}

Arguments FromVars(const google::protobuf::RepeatedPtrField<proto::OpDesc::Var>& slots, bool keeps_places) {
  Arguments arguments;
  for (const proto::OpDesc::Var& slot : slots) {
    if (std::ranges::count(slot.arguments(), kEmptyName) == slot.arguments_size()) continue;
    for (const std::string& name : slot.arguments()) {
      if (keeps_places || name != kEmptyName) arguments[slot.parameter()].push_back(name);
    }
  }
  return arguments;
}

// Passing over such an op would move every later input or result up a place.
void RequireOneVariable(const OpDesc& op) {
  const bool is_feed = op.type == "feed";
  const Arguments& arguments = is_feed ? op.outputs : op.inputs;
  const char* slot = is_feed ? "Out" : "X";
  const size_t count = arguments.contains(slot) ? arguments.at(slot).size() : 0;
  Require(count == 1, "it is a {} whose {} names {}, where it takes one; export the model again", op.type, slot,
          Count(count, "variable"));
}

OpDesc FromOp(const proto::OpDesc& desc) {
  Require(desc.has_type(), "it has no type");
  OpDesc op{.type = desc.type(), .inputs = FromVars(desc.inputs(), false), .outputs = FromVars(desc.outputs(), true)};
  std::string modules;
  for (const proto::OpDesc::Attr& attr : desc.attrs()) {
    if (attr.name() == "op_callstack") {
      op.source_line = UsersSourceLine(attr);
      modules = ModulesInTraceback({attr.strings().begin(), attr.strings().end()});
    } else if (attr.name() == "op_namescope") {
      op.name_scope = attr.s();
    } else if (attr.type() == proto::VAR) {
      op.tensor_attrs[attr.name()] = {attr.var_name()};
    } else if (attr.type() == proto::VARS && attr.vars_name_size() > 0) {
      op.tensor_attrs[attr.name()].assign(attr.vars_name().begin(), attr.vars_name().end());
    } else if (attr.type() == proto::VARS) {
      op.attrs.Set(attr.name(), std::vector<int64_t>());
    } else {
      op.attrs.Set(attr.name(), AttributeFromProto(attr));
    }
  }
  if (op.name_scope.size() <= 1 && !modules.empty()) op.name_scope = modules;
  // These two are read without an op's `parse` to vouch for them.
  op.attrs.Int("op_role", 0);
  if (op.IsFeedOrFetch()) op.attrs.Int("col", 0);
  if (op.IsFeedOrFetch()) RequireOneVariable(op);
  return op;
}

// Paddle multiplies unknown sizes out, so a temporary's may be any negative number.
void CheckDeclaredShape(const VarDesc& var) {
  TensorType known;
  for (const int64_t size : var.shape) {
    Require(size >= -1 || !(var.persistable || var.is_feed), "its shape {} has a size below -1; export the model again",
            var.shape);
    known.shape.push_back(size < 0 ? 1 : size);
  }
  known.RequireValid();
}

VarDesc FromVar(const proto::VarDesc& desc) {
  using Type = proto::VarType;
  VarDesc var{
      .persistable = desc.persistable(), .is_feed = desc.need_check_feed(), .is_parameter = desc.is_parameter()};
  const Type::Type kind = desc.type().type();
  var.is_stored = var.persistable && kind != Type::FEED_MINIBATCH && kind != Type::FETCH_LIST && kind != Type::READER &&
                  kind != Type::RAW;
  var.is_array = kind == Type::LOD_TENSOR_ARRAY;
  var.lod_level = std::max(desc.type().lod_tensor().lod_level(), 0);
  Require(var.lod_level <= kMaxRank, "its lod_level is {}; it must be from 0 to {}", var.lod_level, kMaxRank);
  var.is_sparse = kind == Type::SELECTED_ROWS && !var.persistable;
  const Type::TensorDesc& tensor = var.is_sparse ? desc.type().selected_rows() : desc.type().lod_tensor().tensor();
  if (kind != Type::LOD_TENSOR && !var.is_sparse) {
    var.unsupported = "a " + Type::Type_Name(kind);
  } else if (!tensor.has_data_type() || !DataTypeFromPaddle(tensor.data_type())) {
    var.unsupported = "a tensor of " + (tensor.has_data_type() ? Type::Type_Name(tensor.data_type()) : "unknown type");
  } else {
    var.dtype = DataTypeFromPaddle(tensor.data_type());
    for (const int64_t dim : tensor.dims()) var.shape.push_back(dim);
    CheckDeclaredShape(var);
    for (int axis = 0; axis < var.shape.rank(); ++axis) var.shape[axis] = std::max<int64_t>(var.shape[axis], -1);
  }
  return var;
}

}  // namespace

Attribute AttributeFromProto(const proto::OpDesc::Attr& attr) {
  if (!attr.has_type()) return OpaqueAttribute{"of an unknown type"};
  switch (attr.type()) {
    case proto::INT:
      return int64_t{attr.i()};
    case proto::LONG:
      return int64_t{attr.l()};
    case proto::BOOLEAN:
      return int64_t{attr.b()};
    case proto::BLOCK:
      return int64_t{attr.block_idx()};
    case proto::FLOAT:
      return double{attr.f()};
    case proto::FLOAT64:
      return attr.float64();
    case proto::STRING:
      return attr.s();
    case proto::INTS:
      return ListOf<int64_t>(attr.ints());
    case proto::LONGS:
      return ListOf<int64_t>(attr.longs());
    case proto::BOOLEANS:
      return ListOf<int64_t>(attr.bools());
    case proto::BLOCKS:
      return ListOf<int64_t>(attr.blocks_idx());
    case proto::FLOATS:
      return ListOf<double>(attr.floats());
    case proto::FLOAT64S:
      return ListOf<double>(attr.float64s());
    case proto::STRINGS:
      return ListOf<std::string>(attr.strings());
    case proto::SCALAR:
      return FromScalar(attr.scalar());
    case proto::SCALARS:
      return FromScalars(attr);
    default:
      return OpaqueAttribute{"of an unknown type"};
  }
}

Program ProgramFromProto(const proto::ProgramDesc& desc, const std::string& path) {
  Require(desc.blocks_size() > 0, "{}: has no blocks; export the model again", Printable(path));
  Program program{.path = path, .version = std::max(desc.version().version(), desc.early_version().version())};
  for (const proto::BlockDesc& block_desc : desc.blocks()) {
    Block& block = program.blocks.emplace_back();
    const std::string* variable = nullptr;
    const int index = static_cast<int>(program.blocks.size()) - 1;
    if (index > 0) {
      block.parent = block_desc.parent_idx();
      Require(block.parent >= 0 && block.parent < index,
              "{}: block {} has the parent {}, which does not come before it; export the model again", Printable(path),
              index, block.parent);
    }
    try {
      for (const proto::VarDesc& var : block_desc.vars()) {
        variable = &var.name();
        block.vars.emplace(var.name(), FromVar(var));
      }
      variable = nullptr;
      for (const proto::OpDesc& op : block_desc.ops()) block.ops.push_back(FromOp(op));
    } catch (const Error& error) {
      Fail("{}, block {}, {}: {}", Printable(path), program.blocks.size() - 1,
           variable != nullptr ? "variable " + Quote(*variable) : fmt::format("op {}", block.ops.size()), error.what());
    }
  }
  return program;
}

}  // namespace scull::core
