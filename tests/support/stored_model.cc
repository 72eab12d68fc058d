#include "tests/support/stored_model.h"

#include "framework/program/io/model_files.h"
#include "framework/program/io/numpy_files.h"
#include "framework/program/io/parameters.h"
#include "framework/program/io/plain_arrays.h"
#include "framework/program/io/program_file.h"
#include "framework/program/resolve.h"
#include "tests/support/test_program.h"

namespace scull::core {

std::shared_ptr<const Program> LoadProgram(const std::string& path) {
  auto program = std::make_shared<Program>(ReadProgram(path));
  ResolveOpsOrFail(*program, program->StampedRelease(), Builtins());
  return program;
}

StoredModel::StoredModel(const std::string& model, const std::string& case_folder, const std::string& answers)
    : expected(ReadNpz(case_folder + "/" + answers)) {
  const ProgramFiles files = FindPrograms(model);
  request.program = LoadProgram(files.main);
  if (!files.startup.empty()) {
    std::vector<Tensor> results;
    Executor(Builtins(), scope).Run({.program = LoadProgram(files.startup)}, {}, results);
  } else if (const std::string parameters = FindParameters(*request.program); !parameters.empty()) {
    LoadParameters(*request.program, parameters, scope);
  }
  feeds = WithLods(ReadNpz(case_folder + "/feed.npz"), *request.program);
  for (const NamedTensor& feed : feeds) {
    request.feeds.push_back(feed.name);
    views.push_back(feed.tensor.view());
  }
  for (const NamedTensor& answer : expected) request.fetches.push_back(answer.name);
}

}  // namespace scull::core
