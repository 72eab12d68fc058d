// A model loaded from its files and ready to run: what Model and `scull run` are both made of.
#pragma once

#include "api/backend.h"
#include "framework/parallel/parallel_executor.h"
#include "scull/model.h"

namespace scull::core {

// "1.8", "2.6" or "3.3"; nothing for "", which leaves the choice to each file's stamp.
std::optional<Release> ParseRelease(std::string_view text);

class Session {
 public:
  // A program that trains is spread over a launcher's ranks. With `always_joins_ranks` so is any other, under mpirun.
  Session(const std::string& path, const ModelOptions& options, bool always_joins_ranks = false);

  const std::shared_ptr<const Program>& program() const { return program_; }
  const std::vector<std::string>& inputs() const { return inputs_; }
  const std::vector<std::string>& outputs() const { return outputs_; }
  // Each is "" if there was none.
  const std::string& parameters_path() const { return parameters_path_; }
  const std::string& startup_path() const { return startup_path_; }
  // What was chosen or assumed in loading, for telling the user.
  const std::vector<std::string>& notices() const { return notices_; }
  Scope& scope() { return scope_; }
  ParallelExecutor& executor() { return *executor_; }

 private:
  std::shared_ptr<const Program> program_;
  std::vector<std::string> inputs_;
  std::vector<std::string> outputs_;
  std::string parameters_path_;
  std::string startup_path_;
  std::vector<std::string> notices_;
  Scope scope_;
  std::unique_ptr<ParallelExecutor> executor_;
};

}  // namespace scull::core
