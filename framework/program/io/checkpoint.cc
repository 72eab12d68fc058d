#include "framework/program/io/checkpoint.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "framework/program/io/array_pickler.h"
#include "framework/program/io/file_kind.h"
#include "framework/program/io/parameters.h"
#include "framework/program/io/state_dict.h"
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

std::string CheckpointStamp(const std::string& folder) {
  struct stat status {};
  if (stat((fs::path(folder) / kCheckpointParameters).c_str(), &status) != 0) return "";
  return fmt::format("{} {} {}.{}", status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

CheckpointWriter::NewFolders::NewFolders(const std::string& folder) {
  std::error_code ignored;
  for (fs::path path = folder; path.has_relative_path() && !fs::exists(fs::symlink_status(path, ignored));
       path = path.parent_path()) {
    innermost_first_.push_back(path);
  }
}

CheckpointWriter::NewFolders::~NewFolders() {
  for (const std::string& path : innermost_first_) rmdir(path.c_str());
}

CheckpointWriter::CheckpointWriter(const std::string& folder, const Program& program, Scope& scope,
                                   const RunOrigin& origin)
    : program_(program),
      scope_(scope),
      flat_weights_(FindFlatWeights(program, scope)),
      program_bytes_(ReadFile(program.path)),
      parameters_path_(fs::path(folder) / kCheckpointParameters),
      state_path_(PrefixOf(parameters_path_) + ".pdopt"),
      program_path_(fs::path(folder) / kCheckpointProgram),
      folder_(folder),
      new_folders_(folder) {
  RequireOnlyOursAreReplaced();
  for (const std::string& path : Files()) RequireWritable(path);
  claim_ = PathClaim::Try(parameters_path_);
  Require(claim_ != nullptr, "{}: another run is saving its checkpoints there; wait for it, or save to another folder",
          Printable(folder));
  stamp_ = CheckpointStamp(folder);
  if (!stamp_.empty() && !origin.may_overwrite) RequireCarriedOn(origin);
}

void CheckpointWriter::RequireCarriedOn(const RunOrigin& origin) const {
  std::error_code ignored;
  Require(origin.stamp == stamp_ && fs::equivalent(origin.parameters_path, parameters_path_, ignored),
          "{}: holds a checkpoint that this run does not start from; give that folder as the model to train it "
          "further, save to another folder, or replace it with --overwrite",
          Printable(folder_));
  const std::vector<std::string> saved = StoredVariableNames(program_);
  std::vector<std::string> lost = StateDict(parameters_path_).Keys();
  std::erase_if(lost, [&](const std::string& key) {
    return key == kFormatKey || key == kNextBatchKey || key == kRandomEngineName ||
           std::ranges::binary_search(saved, key);
  });
  Require(lost.empty(),
          "{}: its checkpoint has variables that {} lacks ({}), which saving would lose; save to another folder, or "
          "replace it with --overwrite",
          Printable(folder_), Printable(program_.path), QuoteAll(lost, 3));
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
  // A claim does not reach other machines, nor a `cp`.
  const std::string stamp = CheckpointStamp(folder_);
  Require(stamp.empty() || stamp == stamp_,
          "{}: something else has replaced its checkpoint during this run, and that one is kept; give each run its own "
          "folder",
          Printable(folder_));
  state.Commit();
  program.Commit();
  parameters.Commit();
  stamp_ = CheckpointStamp(folder_);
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
