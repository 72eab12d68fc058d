#include "framework/program/io/parameters.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "framework/program/io/file_kind.h"
#include "framework/program/io/state_dict.h"
#include "framework/program/io/tensor_record.h"
#include "platform/error.h"
#include "platform/os/machine.h"
#include "platform/text.h"
#include "platform/threads/team.h"

namespace scull::core {
namespace {

namespace fs = std::filesystem;

// Large values of a large file are not held twice: once packed, they are read from it again if they are needed.
constexpr uint64_t kLargeFileBytes = 32 << 20;
constexpr size_t kLargeValueBytes = 128 << 10;

constexpr const char* kMismatchRemedy = "use the parameters that were saved with this program";

bool Exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

bool IsOptimizer(const OpDesc& op) { return op.outputs.contains("ParamOut") || op.outputs.contains("ParamsOut"); }

// Who reads the value that a variable has before the program runs.
enum class Reader { kNobody, kOptimizer, kNetwork };

std::map<std::string, Reader> ReadersOfInitialValues(const Program& program) {
  std::map<std::string, Reader> readers;
  std::set<std::string> written;
  for (const Block& block : program.blocks) {
    for (const OpDesc& op : block.ops) {
      const bool optimizes = IsOptimizer(op) || (op.attrs.Int("op_role", 0) & (kOptimizeRole | kScheduleRole)) != 0;
      for (const Arguments* read : {&op.inputs, &op.tensor_attrs}) {
        for (const auto& [slot, names] : *read) {
          for (const std::string& name : names) {
            if (written.contains(name)) continue;
            readers[name] = std::max(readers[name], optimizes ? Reader::kOptimizer : Reader::kNetwork);
          }
        }
      }
      for (const auto& [slot, names] : op.outputs) written.insert(names.begin(), names.end());
    }
  }
  return readers;
}

std::set<std::string> DequantizedVariables(const Program& program) {
  std::set<std::string> names;
  for (const Block& block : program.blocks) {
    for (const OpDesc& op : block.ops) {
      const auto x = op.inputs.find("X");
      if (op.type == "dequantize_linear" && x != op.inputs.end()) names.insert(x->second.begin(), x->second.end());
    }
  }
  return names;
}

void RequireFit(const TensorType& type, const VarDesc& declared, bool is_dequantized) {
  if (!declared.dtype) Fail("it is {}, which is not supported", declared.unsupported);
  // Releases disagree on whether a scalar is [] or [1].
  const auto is_scalar = [](const Shape& shape) { return shape.rank() == 0 || shape == Shape{1}; };
  const bool shape_fits = (is_scalar(type.shape) && is_scalar(declared.shape)) ||
                          std::ranges::equal(type.shape, declared.shape,
                                             [](int64_t has, int64_t wants) { return wants < 0 || has == wants; });
  // With onnx_format=True, Paddle stores levels as int8 and leaves them declared as they were.
  const bool holds_levels = type.dtype == DataType::kInt8 && declared.dtype == DataType::kFloat32 && is_dequantized;
  if ((type.dtype == declared.dtype || holds_levels) && shape_fits) return;
  Fail("the file has {} but the program declares {}; {}", type.ToString(),
       TensorType{*declared.dtype, declared.shape}.ToString(), kMismatchRemedy);
}

void NamingTheVariable(const std::string& path, const std::string& name, FunctionRef<void()> load) {
  try {
    load();
  } catch (const Error& error) {
    Fail("{}, variable {}: {}", Printable(path), Quote(name), error.what());
  }
}

class Loader {
 public:
  Loader(const Program& program, Scope& scope, int threads)
      : program_(program),
        scope_(scope),
        threads_(threads),
        names_(StoredVariableNames(program)),
        dequantized_(DequantizedVariables(program)) {}

  void FromCombinedFile(const FileSource& source) {
    // Paddle's Python saves the variables of every block, and its C++ predictor those of the first.
    std::vector<std::string> outermost = names_;
    std::erase_if(outermost, [&](const std::string& name) { return program_.FindVar(name) == nullptr; });
    const bool has_outermost_only = outermost != names_ && CountRecords(source) == outermost.size();
    FromRecords(source, has_outermost_only ? outermost : names_);
  }

  std::vector<std::string> FromFolder(const std::string& folder) {
    return EachByName(folder, "file", [&](const std::string& name) {
      const fs::path relative(name);
      const bool escapes = relative.is_absolute() || std::ranges::find(relative, "..") != relative.end();
      Require(!escapes && name.find('\0') == std::string::npos,
              "{}: the variable {} would be read from outside this folder; use a combined parameter file",
              Printable(folder), Quote(name));
      if (!Exists(folder / relative)) return false;
      FromRecords((folder / relative).string(), {name});
      return true;
    });
  }

  std::vector<std::string> FromPickles(const FileSource& source) {
    const std::string& path = source.path;
    StateDict parameters(source);
    // A variable's name depends on how many layers its process had made, and a structured name does not.
    std::optional<StateDict> info;
    if (const std::string file = PrefixOf(program_.path) + ".pdiparams.info"; Exists(file)) info.emplace(file);
    const std::string state_path = PrefixOf(path) + ".pdopt";
    std::optional<StateDict> state;

    const TensorType engine = scope_.Get(kRandomEngineName).type();
    FromPickle(parameters, kRandomEngineName, "", {.dtype = engine.dtype, .shape = engine.shape});
    return EachByName(path, "array", [&](const std::string& name) {
      const VarDesc& declared = StoredVariable(program_, name);
      if (FromPickle(parameters, name, info ? info->StructuredName(name) : "", declared)) return true;
      if (!state && !source.contents && Exists(state_path)) state.emplace(state_path);
      return state && FromPickle(*state, name, "", declared);
    });
  }

 private:
  struct LargeValue {
    std::string name;
    TensorType type;
    uint64_t position;
    size_t digest = 0;
  };

  void FromRecords(const FileSource& source, const std::vector<std::string>& names) {
    const std::string& path = source.path;
    const auto kept_open = std::make_shared<FileReader>(source);
    FileReader& file = *kept_open;
    const bool is_large = !source.contents && names.size() > 1 && file.bytes_left() >= kLargeFileBytes;
    std::vector<LargeValue> large;
    for (const std::string& name : names) {
      NamingTheVariable(path, name, [&] {
        Require(file.position() == 0 || file.bytes_left() > 0, "the file ends before it; copy it again, or {}",
                kMismatchRemedy);
        const TensorType type = ReadRecordHeader(file);
        RequireFit(type, StoredVariable(program_, name), dequantized_.contains(name));
        file.RequireLeft(type.bytes());
        if (is_large && type.bytes() >= kLargeValueBytes) {
          large.push_back({name, type, file.position()});
          return file.Skip(type.bytes());
        }
        Memory value(type.bytes());
        file.Read(value.data(), value.bytes());
        scope_.Adopt(name, type, std::move(value));
      });
    }
    Require(file.bytes_left() == 0, "{}: has {} bytes beyond the program's last parameter; {}", Printable(path),
            file.bytes_left(), kMismatchRemedy);
    if (!large.empty()) ReadLargeValues(kept_open, large);
  }

  void ReadLargeValues(const std::shared_ptr<const FileReader>& file, std::vector<LargeValue>& values) {
    constexpr double kValueNs = 1e5;
    std::vector<size_t> sizes(values.size());
    std::ranges::transform(values, sizes.begin(), [](const LargeValue& value) { return value.type.bytes(); });
    std::vector<Memory> memory;
    NamingTheVariable(file->path(), values[std::ranges::max_element(sizes) - sizes.begin()].name,
                      [&] { memory = AllocateSideBySide(sizes); });
    const std::shared_ptr<ThreadPool> pool = ThreadPool::Shared(threads_ != 0 ? threads_ : AvailableCpus());
    Team(*pool).ParallelFor(std::ssize(values), kValueNs, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        NamingTheVariable(file->path(), values[i].name,
                          [&] { values[i].digest = file->ReadAt(values[i].position, memory[i].data(), sizes[i]); });
      }
    });
    for (size_t i = 0; i < values.size(); ++i) {
      scope_.Adopt(values[i].name, values[i].type, std::move(memory[i]),
                   [file, at = values[i].position, digest = values[i].digest](void* to, size_t bytes) {
                     file->ReadAgain(at, to, bytes, digest);
                   });
    }
  }

  bool FromPickle(StateDict& file, const std::string& name, const std::string& key, const VarDesc& declared) {
    std::optional<PickledArray> array;
    NamingTheVariable(file.path(), name, [&] {
      array = file.FindKey(key);
      if (!array) array = file.FindVariable(name);
      if (!array) return;
      RequireFit(array->type, declared, dequantized_.contains(name));
      scope_.Adopt(name, array->type, file.Read(*array));
    });
    return array.has_value();
  }

  // `load` says whether it found the variable.
  std::vector<std::string> EachByName(const std::string& path, const char* holder,
                                      FunctionRef<bool(const std::string&)> load) {
    std::map<std::string, Reader> readers = ReadersOfInitialValues(program_);
    std::vector<std::string> kept;
    for (const std::string& name : names_) {
      if (load(name) || readers[name] == Reader::kNobody) continue;
      Require(readers[name] == Reader::kOptimizer, "{}: has no {} for the parameter {}; {}", Printable(path), holder,
              Quote(name), kMismatchRemedy);
      kept.push_back(name);
    }
    for (const std::string& name : kept) {
      Require(scope_.Has(name),
              "{}: has no {} for {}, which is the optimizer's state; use a checkpoint that has it, such as one with a "
              ".pdopt file, or start it afresh with --startup",
              Printable(path), holder, Quote(name));
    }
    return kept;
  }

  const Program& program_;
  Scope& scope_;
  const int threads_;
  const std::vector<std::string> names_;
  const std::set<std::string> dequantized_;
};

}  // namespace

std::vector<std::string> StoredVariableNames(const Program& program) {
  std::set<std::string> names;
  for (const Block& block : program.blocks) {
    for (const auto& [name, var] : block.vars) {
      if (var.is_stored) names.insert(name);
    }
  }
  return {names.begin(), names.end()};
}

const VarDesc& StoredVariable(const Program& program, const std::string& name) {
  const auto stores = [&](const Block& block) { return block.vars.contains(name) && block.vars.at(name).is_stored; };
  return std::ranges::find_if(program.blocks, stores)->vars.at(name);
}

bool IsTraining(const Program& program) {
  return std::ranges::any_of(program.blocks,
                             [](const Block& block) { return std::ranges::any_of(block.ops, IsOptimizer); });
}

std::vector<std::string> LoadParameters(const Program& program, const FileSource& source, Scope& scope, int threads) {
  Loader loader(program, scope, threads);
  if (!source.contents && IsFolder(source.path)) return loader.FromFolder(source.path);
  if (LooksLikePickle(source.Head(kHeadBytes))) return loader.FromPickles(source);
  loader.FromCombinedFile(source);
  return {};
}

}  // namespace scull::core
