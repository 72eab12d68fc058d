#include "tools/random_inputs.h"

#include <algorithm>
#include <charconv>
#include <numeric>
#include <random>
#include <set>

#include "platform/error.h"
#include "platform/text.h"

namespace scull::tools {
namespace {

using namespace core;

constexpr int64_t kSequenceLength = 8;

bool IsAmong(std::string_view type, std::initializer_list<std::string_view> types) {
  return std::ranges::find(types, type) != types.end();
}

bool ReadsAny(const OpDesc& op, const std::set<std::string>& names) {
  return std::ranges::any_of(op.inputs, [&](const auto& slot) {
    return std::ranges::any_of(slot.second, [&](const std::string& name) { return names.contains(name); });
  });
}

// One more than the largest value to draw. Ids that only index embedding tables spread over the smallest of them, so
// that they touch memory as real ones do. Other integers are usually labels, and any classifier has a 0 and a 1.
int64_t IntegerLimit(const Program& program, const std::string& input) {
  std::set<std::string> ids = {input};
  int64_t rows = INT32_MAX;
  bool has_other_use = false;
  for (int block = 0; block < std::ssize(program.blocks); ++block) {
    for (const OpDesc& op : program.blocks[block].ops) {
      if (!ReadsAny(op, ids)) continue;
      if (op.type.starts_with("lookup_table") && op.inputs.contains("W")) {
        const VarDesc* table = program.FindVar(op.inputs.at("W").front(), block);
        rows = std::min(rows, table != nullptr && table->shape.rank() > 0 ? table->shape[0] : 1);
      } else if (IsAmong(op.type, {"reshape2", "squeeze2", "unsqueeze2", "slice", "assign", "cast", "concat"})) {
        if (const auto out = op.outputs.find("Out"); out != op.outputs.end()) ids.insert(out->second.front());
      } else if (!IsAmong(op.type, {"shape", "equal", "not_equal", "fill_any_like", "fill_constant_batch_size_like"})) {
        has_other_use = true;
      }
    }
  }
  return std::clamp<int64_t>(rows, 1, has_other_use || rows == INT32_MAX ? 2 : INT32_MAX);
}

// What --shape gives as the batch size of an input that has no sequences.
int64_t BatchSize(const Program& program, const Shapes& shapes) {
  for (const auto& [name, shape] : shapes) {
    const VarDesc* var = program.FindVar(name);
    const bool has_batches = var != nullptr && var->lod_level <= 0 && var->shape.rank() > 0 && var->shape[0] < 0;
    if (has_batches && shape.rank() > 0) return std::max<int64_t>(shape[0], 1);
  }
  return 1;
}

// Sequences as equal as they can be, each alone in its outer levels.
Lod EvenLod(int depth, int64_t sequences, int64_t rows) {
  Lod::Level singly(sequences + 1);
  std::iota(singly.begin(), singly.end(), 0);
  std::vector<Lod::Level> levels(std::min(depth, kMaxRank), singly);
  for (int64_t& offset : levels.back()) offset = offset * (rows / sequences) + std::min(offset, rows % sequences);
  return Lod(std::move(levels));
}

}  // namespace

Shapes ParseShapes(const std::string& text) {
  Shapes shapes;
  for (const std::string& entry : Split(text, ';')) {
    const size_t colon = entry.rfind(':');
    Require(colon != std::string::npos, "{} has no name; write NAME:1,3,224,224", Quote(entry));
    Shape& shape = shapes[entry.substr(0, colon)] = {};
    for (const std::string& part : Split(entry.substr(colon + 1), ',')) {
      int64_t dim = -1;
      const char* const end = part.data() + part.size();
      const char* const start = part.data() + std::min(part.find_first_not_of(' '), part.size());
      Require(std::from_chars(start, end, dim).ptr == end && dim >= 0, "{} is not a size; write NAME:1,3,224,224",
              Quote(part));
      shape.push_back(dim);
    }
    TensorType{.shape = shape}.RequireValid();
  }
  return shapes;
}

InputTypeMap InputTypes(const Program& program, const Shapes& shapes) {
  InputTypeMap types;
  // A name that is no input, or an input that cannot be fed, is for the executor to explain.
  for (const auto& [name, shape] : shapes) types[name] = {.shape = shape};
  const int64_t batch = BatchSize(program, shapes);
  for (const std::string& name : program.InputNames()) {
    const VarDesc* var = program.FindVar(name);
    if (var == nullptr || !var->dtype) continue;
    TensorType& type = types[name] = {*var->dtype, shapes.contains(name) ? shapes.at(name) : var->shape};
    if (type.shape.rank() == 0) continue;
    if (type.shape[0] < 0) type.shape[0] = var->lod_level > 0 ? batch * kSequenceLength : batch;
    Require(std::ranges::none_of(type.shape, [](int64_t dim) { return dim < 0; }),
            "{}: the input {} is declared as {}, with sizes unknown; give them with --shape={}:N,N,...",
            Printable(program.path), Quote(name), var->shape, Printable(name));
    if (var->lod_level > 0) type.lod = EvenLod(var->lod_level, batch, type.shape[0]);
  }
  return types;
}

std::string DescribeInputs(const InputTypeMap& inputs) {
  std::vector<std::string> parts;
  for (const auto& [name, type] : inputs) {
    parts.push_back(fmt::format("{} {}", Quote(name), type.ToString()));
    if (!type.lod.empty()) parts.back() += " in " + Count(type.lod.innermost().size() - 1, "sequence");
  }
  return Join(parts, ", ");
}

std::vector<NamedTensor> RandomInputs(const Program& program, const InputTypeMap& inputs) {
  std::mt19937 engine(1);  // Runs should repeat.
  std::vector<NamedTensor> tensors;
  for (const auto& [name, type] : inputs) {
    core::Tensor& tensor = tensors.emplace_back(NamedTensor{name}).tensor;
    tensor.Reset(type);
    const int64_t limit = IsFloat(PartOf(type.dtype)) ? 1 : IntegerLimit(program, name);
    VisitDataType(PartOf(type.dtype), [&]<typename T>(T) {
      std::generate_n(tensor.data<T>(), type.bytes() / sizeof(T), [&] {
        if constexpr (std::is_floating_point_v<T>) {
          return static_cast<T>(std::uniform_real_distribution<float>()(engine));
        } else {
          const auto largest = std::min<int64_t>(limit - 1, std::numeric_limits<T>::max());
          return static_cast<T>(std::uniform_int_distribution<int64_t>(0, largest)(engine));
        }
      });
    });
  }
  return tensors;
}

}  // namespace scull::tools
