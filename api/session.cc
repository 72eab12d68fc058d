#include "api/session.h"

#include "api/places.h"
#include "framework/program/io/model_files.h"
#include "framework/program/io/parameters.h"
#include "framework/program/io/program_file.h"
#include "framework/program/resolve.h"
#include "platform/error.h"
#include "platform/text.h"

namespace scull::core {
namespace {

std::shared_ptr<const Program> LoadProgram(const std::string& path, std::optional<Release> release) {
  auto program = std::make_shared<Program>(ReadProgram(path));
  ResolveOpsOrFail(*program, release.value_or(program->StampedRelease()), *CpuBackend().registry);
  return program;
}

Precision PrecisionOf(const ModelOptions& options) {
  if (options.precision == "float32") return options.tf32 ? Precision::kTf32 : Precision::kFloat32;
  Require(options.precision == "bfloat16", "{} is not a precision; use float32 or bfloat16", Quote(options.precision));
  Require(ParseDevice(options.device).has_value(), "only a GPU computes in bfloat16; use --device=gpu, or float32");
  return Precision::kBfloat16;
}

}  // namespace

std::optional<Release> ParseRelease(std::string_view text) {
  if (text.empty()) return std::nullopt;
  if (text == "1.8") return Release::k1_8;
  if (text == "2.6") return Release::k2_6;
  if (text == "3.3") return Release::k3_3;
  Fail("{} is not a Paddle version that scull tells apart; use 1.8, 2.6 or 3.3", Quote(text));
}

Session::Session(const std::string& path, const ModelOptions& options, bool always_joins_ranks) {
  const std::optional<Release> release = ParseRelease(options.paddle_version);
  const auto places = ConsecutivePlaces(ParseDevice(options.device), options.places);
  const Precision precision = PrecisionOf(options);
  const ProgramFiles files = FindPrograms(path);
  if (files.was_a_choice) notices_.push_back("the program is " + Printable(files.main));
  program_ = LoadProgram(files.main, release);
  inputs_ = program_->InputNames();
  outputs_ = program_->DefaultFetches();

  executor_ = MakeExecutor(scope_,
                           {.threads = options.threads,
                            .passes = PassSet::Parse(options.passes),
                            .keep_subnormals = options.keep_subnormals,
                            .precision = precision},
                           places, (always_joins_ranks && CurrentLaunch()) || IsTraining(*program_));

  if (!options.params.empty()) {
    parameters_path_ = ResolveParameters(*program_, options.params);
  } else if (options.startup.empty() || !files.parameters.empty()) {
    parameters_path_ = FindParameters(*program_, files.parameters);
  }
  startup_path_ = options.startup.empty() ? files.startup : options.startup;
  if (!startup_path_.empty()) {
    if (options.startup.empty()) notices_.push_back("the startup program is " + Printable(startup_path_));
    // Always on the CPU, where the random numbers are Paddle's.
    std::vector<Tensor> nothing;
    Executor(*CpuBackend().registry, scope_, {.threads = options.threads, .keep_subnormals = options.keep_subnormals})
        .Run({.program = LoadProgram(startup_path_, release)}, {}, nothing);
  }
  if (parameters_path_.empty()) return;
  if (options.params.empty() && !startup_path_.empty()) {
    notices_.push_back("the parameters are those in " + Printable(parameters_path_));
  }
  const std::vector<std::string> kept = LoadParameters(*program_, parameters_path_, scope_);
  if (!kept.empty()) {
    notices_.push_back(fmt::format("{} lacks the optimizer's {}, so the startup program's values stay",
                                   Printable(parameters_path_), QuoteAll(kept, 3)));
  }
}

}  // namespace scull::core
