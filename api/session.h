// A model loaded from its files and ready to run: what Model and `scull run` are both made of.
#pragma once

#include "api/backend.h"
#include "framework/parallel/parallel_executor.h"
#include "framework/program/io/model_files.h"
#include "scull/model.h"

namespace scull::core {

// "1.8", "2.6" or "3.3"; nothing for "", which leaves the choice to each file's stamp.
std::optional<Release> ParseRelease(std::string_view text);

// What the command line and the Python package ask for, beyond the public options.
struct SessionSetup {
  // A program that trains is spread over a launcher's ranks. With this so is any other, under mpirun.
  bool always_joins_ranks = false;
  bool keeps_program_file = false;
  bool keeps_halves = false;  // float16 parameters stay so, for a caller that saves them.
  // The contents of those files that are in memory, for as long as loading takes. Their paths then only name them.
  std::optional<std::string_view> program;
  std::optional<std::string_view> params;
  std::optional<std::string_view> startup;
  std::optional<std::string_view> tuning;
  // If set, it puts the parameters in the scope, in the place of a file.
  std::function<void(Scope&)> set_state;
};

class Session {
 public:
  Session(const std::string& path, const ModelOptions& options, const SessionSetup& setup = {});

  const std::shared_ptr<const Program>& program() const { return program_; }
  // The bytes of the program, if they were to be kept.
  const std::string& program_file() const { return program_file_; }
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
  void LoadState(const ProgramFiles& files, const ModelOptions& options, const SessionSetup& setup);

  std::shared_ptr<const Program> program_;
  std::string program_file_;
  std::vector<std::string> inputs_;
  std::vector<std::string> outputs_;
  std::string parameters_path_;
  std::string startup_path_;
  std::vector<std::string> notices_;
  Scope scope_;
  std::unique_ptr<ParallelExecutor> executor_;
};

}  // namespace scull::core
