#include "tests/fuzz/runnable.h"

#include <algorithm>
#include <cmath>

#include "framework/executor/executor.h"
#include "framework/program/io/parameters.h"
#include "framework/program/io/program_file.h"
#include "framework/program/resolve.h"
#include "platform/error.h"
#include "proto/framework.pb.h"
#include "tests/fuzz/mutate_message.h"

namespace scull::core::fuzz {
namespace {

constexpr int64_t kMostValuesKept = 64;  // The rest repeat them.

proto::OpDesc::Attr& AddAttribute(proto::OpDesc& op, const std::string& name, proto::AttrType type) {
  proto::OpDesc::Attr& attribute = *op.add_attrs();
  attribute.set_name(name);
  attribute.set_type(type);
  return attribute;
}

void AddTensor(const char* kind, const NamedTensor& named, proto::BlockDesc& block) {
  proto::OpDesc& op = *block.add_ops();
  op.set_type(kind);
  AddAttribute(op, "name", proto::STRING).set_s(named.name);
  if (op.type() == "@fetch") return;
  const Tensor& tensor = named.tensor;
  AddAttribute(op, "dtype", proto::INT).set_i(static_cast<int>(tensor.dtype()));
  AddAttribute(op, "shape", proto::LONGS).mutable_longs()->Add(tensor.shape().begin(), tensor.shape().end());
  for (int level = 0; const Lod::Level& offsets : tensor.type().lod.levels())
    AddAttribute(op, fmt::format("lod{}", level++), proto::LONGS).mutable_longs()->Add(offsets.begin(), offsets.end());
  proto::OpDesc::Attr& values = AddAttribute(op, "values", proto::FLOAT64S);
  if (tensor.dtype() == DataType::kFloat16) return;
  VisitDataType(tensor.dtype(), [&]<typename T>(T) {
    for (const T value : std::span(tensor.data<T>(), std::min(tensor.shape().numel(), kMostValuesKept)))
      values.add_float64s(static_cast<double>(value));
  });
}

Tensor Filled(const TensorType& type, std::vector<double> values) {
  if (values.empty()) values = {1};
  Tensor tensor;
  tensor.Reset(type);
  VisitDataType(type.dtype, [&]<typename T>(T) {
    for (int64_t i = 0; i < type.shape.numel(); ++i) {
      const double value = values[i % values.size()];
      const auto whole = std::isnan(value) ? 0 : static_cast<int64_t>(std::clamp(value, -0x1p63, 0x1p63 - 1024));
      tensor.data<T>()[i] = std::is_floating_point_v<T> ? static_cast<T>(value) : static_cast<T>(whole);
    }
  });
  return tensor;
}

Tensor Carried(const Attributes& attrs) {
  std::vector<Lod::Level> levels;
  for (const char* name : {"lod0", "lod1"}) {
    if (attrs.Has(name)) levels.push_back(attrs.Ints(name));
  }
  return Filled({.dtype = attrs.Dtype("dtype"), .shape = Shape(attrs.Ints("shape")), .lod = Lod(std::move(levels))},
                attrs.Doubles("values"));
}

void MakeUp(const std::string& name, const VarDesc* var, std::map<std::string, Tensor>& tensors) {
  if (tensors.contains(name) || var == nullptr || !var->dtype) return;
  Shape shape;
  for (const int64_t size : var->shape) shape.push_back(size < 0 ? 2 : size);
  tensors[name] = Filled({*var->dtype, shape}, {1, 0, 1.5});
}

}  // namespace

std::string AsRunnable(const RecordedCase& recorded) {
  proto::ProgramDesc desc;
  ParseProto(recorded.program, recorded.name, desc);
  desc.mutable_version()->set_version(recorded.release == "1.8" ? 1'008'005 : 2'006'002);
  proto::BlockDesc& block = *desc.add_blocks();
  block.set_idx(desc.blocks_size() - 1);
  block.set_parent_idx(0);
  for (const NamedTensor& tensor : recorded.feeds) AddTensor("@feed", tensor, block);
  for (const NamedTensor& tensor : recorded.state) AddTensor("@state", tensor, block);
  for (const NamedTensor& tensor : recorded.fetches) AddTensor("@fetch", tensor, block);
  return desc.SerializePartialAsString();
}

void MutateAnAttribute(proto::ProgramDesc& desc, std::mt19937& engine) {
  std::vector<proto::OpDesc::Attr*> attributes;
  for (proto::BlockDesc& block : *desc.mutable_blocks()) {
    for (proto::OpDesc& op : *block.mutable_ops()) {
      for (proto::OpDesc::Attr& attribute : *op.mutable_attrs()) {
        if (!attribute.name().starts_with("op_") && attribute.name() != "name" && attribute.type() != proto::BOOLEAN)
          attributes.push_back(&attribute);
      }
    }
  }
  if (attributes.empty()) return;
  proto::OpDesc::Attr& chosen = *attributes[engine() % attributes.size()];
  const std::string name = chosen.name();
  const proto::AttrType type = chosen.type();
  // Any integer may come in 64 bits.
  if (type == proto::INT) chosen.set_l(chosen.i());
  if (type == proto::INTS) chosen.mutable_longs()->Add(chosen.ints().begin(), chosen.ints().end());
  chosen.clear_i();
  chosen.clear_ints();
  chosen.clear_name();
  chosen.clear_type();
  MutateMessage(chosen, engine);
  chosen.set_name(name);
  chosen.set_type(type == proto::INT ? proto::LONG : type == proto::INTS ? proto::LONGS : type);
}

void LoadPlanAndRun(std::string_view bytes) {
  const OpRegistry& registry = *CpuBackend().registry;
  const auto program = std::make_shared<Program>(ParseProgram(bytes, "fuzzed"));
  ResolveOpsOrFail(*program, program->StampedRelease(), registry);
  Request request{.program = program, .fetches = program->DefaultFetches()};
  std::map<std::string, Tensor> feeds;
  std::map<std::string, Tensor> state;
  for (const OpDesc& op : program->blocks.back().ops) {
    if (!op.type.starts_with('@')) continue;
    const std::string name = op.attrs.String("name", "");
    if (op.type == "@fetch" && program->FindVar(name) != nullptr) request.fetches.push_back(name);
    if (op.type == "@feed") feeds[name] = Carried(op.attrs);
    if (op.type == "@state") state[name] = Carried(op.attrs);
  }
  for (const std::string& name : program->InputNames()) MakeUp(name, program->FindVar(name), feeds);
  for (const std::string& name : StoredVariableNames(*program)) MakeUp(name, &StoredVariable(*program, name), state);
  std::vector<TensorView> views;
  for (const auto& [name, tensor] : feeds) {
    // A feed of another rank or type would otherwise never reach an op.
    if (const auto var = program->blocks[0].vars.find(name); var != program->blocks[0].vars.end())
      std::tie(var->second.dtype, var->second.shape) = std::pair(tensor.dtype(), tensor.shape());
    request.feeds.push_back(name);
    views.push_back(tensor.view());
  }
  // Without the memory plan each tensor is an allocation of its own, whose ends AddressSanitizer can see.
  for (const auto& [passes, threads] : {std::pair("none", 1), std::pair("all", 2)}) {
    Scope scope;
    for (const auto& [name, tensor] : state) scope.Set(name, tensor.view());
    std::vector<Tensor> results;
    Executor(registry, scope, {.threads = threads, .passes = PassSet::Parse(passes)}).Run(request, views, results);
  }
}

}  // namespace scull::core::fuzz
