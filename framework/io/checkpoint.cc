#include "framework/io/checkpoint.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "framework/io/file_kind.h"
#include "framework/io/model_files.h"
#include "framework/io/parameters.h"
#include "framework/io/state_dict.h"
#include "platform/error.h"
#include "platform/text.h"

namespace scull::core {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

constexpr const char* kFormatKey = "@SCULL_CHECKPOINT@";
constexpr const char* kNextBatchKey = "@NEXT_BATCH@";
constexpr int64_t kFormat = 1;

template <typename T>
std::string BytesOf(T number) {
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

std::string PickledText(std::string_view text) { return "X" + BytesOf<uint32_t>(text.size()) + std::string(text); }

// Writes a dict of numpy arrays in pickle protocol 4. `python -m pickletools` spells out the result.
class ArrayPickler {
 public:
  static constexpr std::string_view kStart = "\x80\x04}";

  explicit ArrayPickler(const std::string& path) : file_(path) {
    file_.Write(kStart);
    Add(kFormatKey, {{DataType::kInt64, {1}}, &kFormat});
  }

  // _reconstruct(ndarray, (0,), b"b"), with the state (1, shape, dtype, False, data).
  void Add(const std::string& name, const TensorView& array) {
    const TensorType& type = array.type;
    std::string head = PickledText(name) + "cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\0\x85"s;
    head += "C\1b\x87R(K\1(";
    for (const int64_t dim : type.shape) head += "\x8a\x08" + BytesOf(dim);
    head += "tcnumpy\ndtype\n" + PickledText(NumpyCodeOf(type.dtype)) + "\x89\x88\x87R";
    head += "(K\3" + PickledText(SizeOf(type.dtype) == 1 ? "|" : "<") + "NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\0tb"s;
    file_.Write(head + "\x89\x8e" + BytesOf<uint64_t>(type.bytes()));
    if (type.bytes() > 0) file_.Write({static_cast<const char*>(array.data), type.bytes()});
    file_.Write("tbs");
  }

  void Finish() {
    file_.Write(".");
    file_.Sync();
  }

  void Commit() { file_.Commit(); }

 private:
  AtomicFile file_;
};

bool DrawsFromTheEngine(const Program& program) {
  for (const Block& block : program.blocks) {
    for (const OpDesc& op : block.ops) {
      for (const auto& [slot, names] : op.inputs) {
        if (std::ranges::find(names, kRandomEngineName) != names.end()) return true;
      }
    }
  }
  return false;
}

bool WasSavedByScull(const std::string& path) {
  return IsFile(path) &&
         ReadFile(path, kHeadBytes).starts_with(std::string(ArrayPickler::kStart) + PickledText(kFormatKey));
}

}  // namespace

CheckpointWriter::CheckpointWriter(const std::string& folder, const Program& program, Scope& scope)
    : program_(program),
      scope_(scope),
      flat_weights_(FindFlatWeights(program, scope)),
      program_bytes_(ReadFile(program.path)),
      parameters_path_(fs::path(folder) / kCheckpointParameters),
      state_path_(PrefixOf(parameters_path_) + ".pdopt"),
      program_path_(fs::path(folder) / kCheckpointProgram) {
  RequireOnlyOursAreReplaced();
  std::error_code ignored;
  std::vector<fs::path> absent;
  for (fs::path path = folder; path.has_relative_path() && !fs::exists(fs::symlink_status(path, ignored));
       path = path.parent_path()) {
    absent.push_back(path);
  }
  for (const std::string& path : Files()) RequireWritable(path);
  for (const fs::path& path : absent) rmdir(path.c_str());  // A run that fails should leave nothing.
}

void CheckpointWriter::RequireOnlyOursAreReplaced() const {
  const bool has_checkpoint = WasSavedByScull(parameters_path_) || WasSavedByScull(state_path_);
  for (const std::string& path : Files()) {
    std::error_code ignored;
    const bool is_ours = path == program_path_ ? has_checkpoint : WasSavedByScull(path);
    Require(is_ours || !fs::exists(fs::symlink_status(path, ignored)),
            "{}: is not part of a checkpoint that scull saved, and saving would replace it; move it, or save to "
            "another folder",
            Printable(path));
  }
}

void CheckpointWriter::Save(const std::string& next_batch) const {
  RequireOnlyOursAreReplaced();
  RefreshFlatWeights(flat_weights_, scope_);
  ArrayPickler parameters(parameters_path_);
  ArrayPickler state(state_path_);
  AtomicFile program(program_path_);

  if (DrawsFromTheEngine(program_)) {  // Otherwise equal runs give equal files.
    scope_.Read(kRandomEngineName, [&](const TensorView& engine) { parameters.Add(kRandomEngineName, engine); });
  }
  if (!next_batch.empty()) {
    parameters.Add(kNextBatchKey, {{DataType::kUint8, {std::ssize(next_batch)}}, next_batch.data()});
  }
  for (const std::string& name : StoredVariableNames(program_)) {
    if (!scope_.Has(name)) continue;
    scope_.Read(name, [&](const TensorView& value) {
      if (value.type.form != Form::kDense) return;  // Paddle's files have no place for it either.
      parameters.Add(name, value);
      if (!StoredVariable(program_, name).is_parameter) state.Add(name, value);
    });
  }
  program.Write(program_bytes_);

  // Whatever can fail for lack of room does so before anything is replaced.
  parameters.Finish();
  state.Finish();
  program.Sync();
  state.Commit();
  program.Commit();
  parameters.Commit();
}

std::string NextBatchIn(const std::string& parameters_path) {
  if (!WasSavedByScull(parameters_path)) return "";
  StateDict file(parameters_path);
  try {
    const std::optional<PickledArray> array = file.FindKey(kNextBatchKey);
    if (!array) return "";
    const Memory text = file.Read(*array);
    return {text.data<char>(), text.bytes()};
  } catch (const Error& error) {
    Fail("{}: {}", Printable(parameters_path), error.what());
  }
}

}  // namespace scull::core
