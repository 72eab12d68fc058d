#include "api/session.h"

#include "framework/io/model_files.h"
#include "framework/io/parameters.h"
#include "framework/io/program_file.h"
#include "framework/resolve.h"
#include "platform/error.h"
#include "platform/text.h"

namespace scull::core {
namespace {

std::shared_ptr<const Program> LoadProgram(const std::string& path, std::optional<Release> release) {
  auto program = std::make_shared<Program>(ReadProgram(path));
  ResolveOpsOrFail(*program, release.value_or(program->StampedRelease()), *CpuBackend().registry);
  return program;
}

}  // namespace

std::optional<Release> ParseRelease(std::string_view text) {
  if (text.empty()) return std::nullopt;
  if (text == "1.8") return Release::k1_8;
  if (text == "2.6") return Release::k2_6;
  if (text == "3.3") return Release::k3_3;
  Fail("{} is not a Paddle version that scull tells apart; use 1.8, 2.6 or 3.3", Quote(text));
}

Session::Session(const std::string& path, const ModelOptions& options) {
  const std::optional<Release> release = ParseRelease(options.paddle_version);
  const std::optional<int> gpu = ParseDevice(options.device);
  const ProgramFiles files = FindPrograms(path);
  program_ = LoadProgram(files.main, release);
  inputs_ = program_->InputNames();
  outputs_ = program_->DefaultFetches();

  const Backend backend = gpu ? GpuBackend(*gpu) : CpuBackend();
  executor_ = std::make_unique<Executor>(
      *backend.registry, scope_,
      ExecutorOptions{.threads = options.threads, .passes = PassSet::Parse(options.passes), .device = backend.device});

  startup_path_ = options.startup.empty() ? files.startup : options.startup;
  if (!startup_path_.empty()) {
    // Always on the CPU, where the random numbers are Paddle's.
    std::vector<Tensor> nothing;
    Executor(*backend.registry, scope_, {.threads = options.threads})
        .Run({.program = LoadProgram(startup_path_, release)}, {}, nothing);
  }
  const bool looks_beside = options.params.empty() && startup_path_.empty();
  parameters_path_ = looks_beside ? FindParameters(*program_) : options.params;
  if (!parameters_path_.empty()) LoadParameters(*program_, parameters_path_, scope_);
}

}  // namespace scull::core
