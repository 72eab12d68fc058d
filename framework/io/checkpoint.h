// A checkpoint is three files in a folder that may hold anything else. The .pdparams has all the state, so one rename
// replaces all that scull reads; the .pdopt repeats the part that Paddle looks for there; the .program is a copy.
#pragma once

#include <string>
#include <vector>

#include "framework/io/flat_weights.h"
#include "framework/program.h"
#include "framework/scope.h"

namespace scull::core {

inline constexpr const char* kCheckpointProgram = "checkpoint.program";
inline constexpr const char* kCheckpointParameters = "checkpoint.pdparams";

class CheckpointWriter {
 public:
  // Throws if the folder cannot be written, or if saving would replace a file that scull did not save.
  // The resolved program and the scope must outlive the writer, which is made before the first step.
  CheckpointWriter(const std::string& folder, const Program& program, Scope& scope);

  std::vector<std::string> Files() const { return {parameters_path_, state_path_, program_path_}; }

  // `next_batch` is any text by which a later run can find its place in the data. A failure leaves the old checkpoint.
  void Save(const std::string& next_batch) const;

 private:
  void RequireOnlyOursAreReplaced() const;

  const Program& program_;
  Scope& scope_;
  const FlatWeights flat_weights_;
  const std::string program_bytes_;  // The file may be edited while the program trains.
  const std::string parameters_path_;
  const std::string state_path_;
  const std::string program_path_;
};

// What Save was given, or "" if `parameters_path` is not a checkpoint's.
std::string NextBatchIn(const std::string& parameters_path);

}  // namespace scull::core
