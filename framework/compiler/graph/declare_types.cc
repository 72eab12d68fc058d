
#include <algorithm>
#include <set>

#include "framework/compiler/graph/build_graph.h"
#include "framework/compiler/graph/infer_types.h"
#include "framework/program/resolve.h"
#include "platform/error.h"
#include "platform/text.h"

namespace scull::core {
namespace {

using Types = std::map<std::string, TensorType>;

struct StandIn {
  int64_t size;
  int64_t length = 1;  // Of each sequence, and the value of each element that is read as a size.
};

// It has many divisors, for strides and reshapes, and is too large to be a size that a program names.
constexpr int64_t kLargeSize = 20160;
constexpr int64_t kMostElementsRead = 4 * kLargeSize;

bool IsUnknown(int64_t size) { return size < 0; }

double KnownProduct(const Shape& shape) {
  double product = 1;
  for (const int64_t size : shape) product *= static_cast<double>(std::max<int64_t>(size, 1));
  return product;
}

std::vector<StandIn> StandInsFor(const Program& program) {
  std::vector<StandIn> stand_ins = {{kLargeSize}, {3 * kLargeSize, 2}, {2 * kLargeSize}, {24}, {48}};
  // The op may work at one size only, as when a batch is added to a constant.
  std::set<int64_t> known = {1};
  std::vector<StandIn> multiples;
  for (const auto& [name, var] : program.blocks[0].vars) known.insert(var.shape.begin(), var.shape.end());
  for (const auto& [name, value] : program.blocks[0].ops.back().attrs.values()) {
    // The op may need a multiple of an attribute, as sequence_reshape does of new_dim.
    if (const auto* size = std::get_if<int64_t>(&value); size != nullptr && *size > 1 && *size < kLargeSize)
      multiples.insert(multiples.end(), {{2 * *size, *size}, {4 * *size, *size}});
    const auto* sizes = std::get_if<std::vector<int64_t>>(&value);
    if (sizes == nullptr || sizes->size() > kMaxRank) continue;
    known.insert(sizes->begin(), sizes->end());
    for (const auto& [input, var] : program.blocks[0].vars) {  // For a reshape, whose sizes are all given.
      known.insert(
          static_cast<int64_t>(std::min<double>(KnownProduct(Shape(*sizes)) / KnownProduct(var.shape), kLargeSize)));
    }
  }
  const bool has_sequences =
      std::ranges::any_of(program.blocks[0].vars, [](const auto& named) { return named.second.lod_level > 0; });
  for (const int64_t size : known) {
    if (size <= 0 || size >= kLargeSize) continue;
    stand_ins.push_back({size});
    // What is fixed may be the number of sequences, which leaves the number of their rows open.
    if (has_sequences) stand_ins.push_back({2 * size, 2});
  }
  stand_ins.insert(stand_ins.end(), multiples.begin(), multiples.end());
  return stand_ins;
}

Lod SequencesOf(int64_t rows, int levels, int64_t length) {
  std::vector<Lod::Level> lod(levels);
  for (auto level = lod.rbegin(); level != lod.rend(); ++level) {
    for (int64_t offset = 0; offset < rows; offset += length) level->push_back(offset);
    level->push_back(rows);
    rows = std::ssize(*level) - 1;
  }
  return Lod(std::move(lod));
}

TensorType TypeOf(const VarDesc& var, const StandIn& stand_in) {
  TensorType type{.dtype = *var.dtype};
  for (const int64_t size : var.shape) type.shape.push_back(IsUnknown(size) ? stand_in.size : size);
  if (var.is_sparse) {
    type.form = Form::kSparseRows;
    type.stored_rows = stand_in.size;
  } else if (var.lod_level > 0 && type.shape.rank() > 0) {
    type.lod = SequencesOf(type.shape[0], std::min(var.lod_level, kMaxRank), stand_in.length);
  }
  type.RequireValid();
  return type;
}

Types Probe(const Request& request, const StandIn& stand_in, const OpRegistry& registry) {
  std::vector<TensorView> feeds;
  std::vector<Tensor> elements(request.feeds.size());
  for (const std::string& name : request.feeds) {
    Tensor& tensor = elements[feeds.size()];
    const TensorType type = TypeOf(*request.program->FindVar(name), stand_in);
    const int64_t count = type.shape.numel();
    const bool may_be_sizes = count <= (IsFloat(type.dtype) ? kMaxRank : kMostElementsRead);
    if (may_be_sizes && type.form == Form::kDense && type.dtype != DataType::kFloat16) {
      tensor.Reset(type);
      VisitDataType(type.dtype,
                    [&]<typename T>(T) { std::fill_n(tensor.data<T>(), count, static_cast<T>(stand_in.length)); });
    }
    feeds.push_back({type, tensor.data()});
  }
  Scope nothing;
  const Graph graph = BuildGraph(request, feeds, registry, nothing);
  const InferredTypes inferred = InferTypes(*Flatten(Graph(graph)), feeds);
  Types types;
  for (const ValueId value : graph.nodes.back().outputs.all()) types[graph.values[value].name] = inferred.types[value];
  types.erase(kRandomEngineName);
  types.erase(kEmptyName);
  return types;
}

VarDesc Declared(const TensorType& first, const TensorType& second) {
  VarDesc var{.dtype = first.dtype,
              .shape = first.shape,
              .lod_level = static_cast<int>(first.lod.levels().size()),
              .is_sparse = first.form == Form::kSparseRows};
  for (int axis = 0; axis < var.shape.rank(); ++axis) {
    if (second.shape.rank() != first.shape.rank() || first.shape[axis] != second.shape[axis]) var.shape[axis] = -1;
  }
  return var;
}

[[noreturn]] void FailAtLastOp(const Program& program, const std::string& cause) {
  const OpDesc& op = program.blocks[0].ops.back();
  Error::Details details{.place = Printable(op.type), .cause = cause};
  for (const auto& [slot, names] : op.inputs) {
    for (const std::string& name : names) {
      const VarDesc* var = program.FindVar(name);
      if (var == nullptr || !var->dtype) continue;
      details.operands.push_back({slot, name, TensorType{*var->dtype, var->shape}.ToString()});
    }
  }
  throw Error(std::move(details));
}

}  // namespace

std::map<std::string, VarDesc> DeclareOutputs(Program excerpt, const OpRegistry& registry) {
  Block& block = excerpt.blocks[0];
  const auto has_no_rule = [&](const OpDesc& op) {
    const OpDef* def = registry.Find(op.type);
    return op.IsFeedOrFetch() || (def != nullptr && def->sizes_outputs);
  };
  if (has_no_rule(block.ops.back())) return {};
  std::erase_if(block.ops, has_no_rule);
  for (auto& [name, var] : block.vars) var.persistable = false;
  try {
    for (OpDesc& op : block.ops) ResolveOp(op, excerpt.StampedRelease(), registry);
  } catch (const Error& error) {
    FailAtLastOp(excerpt, error.what());
  }
  const auto program = std::make_shared<const Program>(std::move(excerpt));
  const Request request{.program = program, .feeds = program->InputNames()};
  if (std::ranges::any_of(request.feeds, [&](const std::string& name) { return !program->FindVar(name)->dtype; })) {
    return {};
  }

  std::vector<Types> found;
  std::vector<std::string> causes;
  for (const StandIn& stand_in : StandInsFor(*program)) {
    try {
      found.push_back(Probe(request, stand_in, registry));
    } catch (const Error& error) {
      // The op's place in the excerpt, and the stand-ins' shapes, would mean nothing to the user.
      const Error::Details& details = error.details();
      const bool is_its_own = details.place.empty() ||
                              details.place == program->Locate(0, static_cast<int>(program->blocks[0].ops.size()) - 1);
      causes.push_back(is_its_own ? details.cause : details.place + ": " + details.cause);
    }
    if (found.size() == 2) break;
  }
  if (found.empty()) {
    const std::string note = causes[0] == causes[1] ? "" : fmt::format(" (with {} for each unknown size)", kLargeSize);
    FailAtLastOp(*program, causes[0] + note);
  }
  std::map<std::string, VarDesc> declared;
  for (const auto& [name, type] : found.front()) declared[name] = Declared(type, found.back().at(name));
  return declared;
}

}  // namespace scull::core
