// A checkpoint is three files in a folder that may hold anything else. The .pdparams has all the state, so one rename
// replaces all that scull reads; the .pdopt repeats the part that Paddle looks for there; the .program is a copy.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "framework/core/scope.h"
#include "framework/program/io/flat_weights.h"
#include "framework/program/program.h"
#include "platform/os/path_claim.h"

namespace scull::core {

inline constexpr const char* kCheckpointProgram = "checkpoint.program";
inline constexpr const char* kCheckpointParameters = "checkpoint.pdparams";

// Changes whenever the folder's checkpoint is replaced. Empty if it has none.
std::string CheckpointStamp(const std::string& folder);

// What entitles a run to replace the checkpoint that it finds.
struct RunOrigin {
  std::string parameters_path;  // That it loaded, if any.
  std::string stamp;            // Of the folder, from before it loaded them.
  bool may_overwrite = false;
};

// Has the folder's checkpoint to itself for as long as it exists.
class CheckpointWriter {
 public:
  // Throws if the folder cannot be written, if another run saves there, or if saving would replace a file that scull
  // did not save or weights that this run does not carry on.
  // The resolved program and the scope must outlive the writer, which is made before the first step.
  CheckpointWriter(const std::string& folder, const Program& program, Scope& scope, const RunOrigin& origin = {});

  std::vector<std::string> Files() const { return {parameters_path_, state_path_, program_path_}; }

  // `next_batch` is any text by which a later run can find its place in the data. A failure leaves the old checkpoint.
  void Save(const std::string& next_batch) const;

 private:
  // Removes the folders that did not exist before it and are empty after it: a run that fails should leave nothing.
  class NewFolders {
   public:
    explicit NewFolders(const std::string& folder);
    ~NewFolders();
    NewFolders(const NewFolders&) = delete;
    NewFolders& operator=(const NewFolders&) = delete;

   private:
    std::vector<std::string> innermost_first_;
  };

  void RequireOnlyOursAreReplaced() const;
  void RequireCarriedOn(const RunOrigin& origin) const;

  const Program& program_;
  Scope& scope_;
  const FlatWeights flat_weights_;
  const std::string program_bytes_;  // The file may be edited while the program trains.
  const std::string parameters_path_;
  const std::string state_path_;
  const std::string program_path_;
  const std::string folder_;
  const NewFolders new_folders_;
  std::unique_ptr<PathClaim> claim_;
  mutable std::string stamp_;  // As this run found or left it.
};

// What Save was given, or "" if `parameters_path` is not a checkpoint's.
std::string NextBatchIn(const std::string& parameters_path);

}  // namespace scull::core
