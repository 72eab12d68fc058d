#include "framework/io/checkpoint.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "framework/io/array_pickler.h"
#include "framework/io/file_kind.h"
#include "framework/io/parameters.h"
#include "framework/io/state_dict.h"
#include "platform/error.h"
#include "platform/text.h"

namespace scull::core {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFormatKey = "@SCULL_CHECKPOINT@";
constexpr const char* kNextBatchKey = "@NEXT_BATCH@";
constexpr int64_t kFormat = 1;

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
  return IsFile(path) && ReadFile(path, kHeadBytes).starts_with(ArrayPickler::StartWith(kFormatKey));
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

  for (ArrayPickler* file : {&parameters, &state}) file->Add(kFormatKey, {{DataType::kInt64, {1}}, &kFormat});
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
