#include "api/session.h"

#include <climits>

#include "api/places.h"
#include "api/tuning/precision_request.h"
#include "framework/core/half.h"
#include "framework/program/io/model_name.h"
#include "framework/program/io/parameters.h"
#include "framework/program/io/program_file.h"
#include "framework/program/resolve.h"
#include "platform/error.h"
#include "platform/text.h"

namespace scull::core {
namespace {

std::shared_ptr<const Program> LoadProgram(const FileSource& source, std::optional<Release> release) {
  auto program = std::make_shared<Program>(source.contents ? ParseProgram(*source.contents, source.path)
                                                           : ReadProgram(source.path));
  ResolveOpsOrFail(*program, release.value_or(program->StampedRelease()), *CpuBackend().registry);
  NameModel(*program, source.path);
  return program;
}

// A file's contents in the place of its path would fill the error with them.
void RequirePath(const std::string& path, const char* of_what) {
  Require(path.size() < PATH_MAX && path.find('\0') == std::string::npos,
          "the path of {} has {}, so no file has it; name the file, or in Python give its contents as bytes", of_what,
          path.size() < PATH_MAX ? "a null character" : Count(path.size(), "character"));
}

// Otherwise they would be converted in the graph, and no pass would know them for parameters.
void WidenHalfParameters(const Program& program, Scope& scope) {
  for (const std::string& name : StoredVariableNames(program)) {
    if (StoredVariable(program, name).dtype != DataType::kFloat16 || !scope.Has(name)) continue;
    const Tensor halves = scope.Get(name);
    if (halves.dtype() != DataType::kFloat16) continue;
    TensorType type = halves.type();
    type.dtype = DataType::kFloat32;
    Memory floats(type.bytes());
    const auto* from = static_cast<const uint16_t*>(halves.view().data);
    std::transform(from, from + type.shape.numel(), floats.data<float>(), FromHalf);
    scope.Adopt(name, type, std::move(floats));
  }
}

}  // namespace

std::optional<Release> ParseRelease(std::string_view text) {
  if (text.empty()) return std::nullopt;
  if (text == "1.8") return Release::k1_8;
  if (text == "2.6") return Release::k2_6;
  if (text == "3.3") return Release::k3_3;
  Fail("{} is not a Paddle version that scull tells apart; use 1.8, 2.6 or 3.3", Quote(text));
}

Session::Session(const std::string& path, const ModelOptions& options, const SessionSetup& setup) {
  RequirePath(path, "the program");
  RequirePath(options.params, "the parameters");
  RequirePath(options.startup, "the startup program");
  RequirePath(options.tuning, "the tuning");
  const std::optional<Release> release = ParseRelease(options.paddle_version);
  const auto places = ConsecutivePlaces(ParseDevice(options.device), options.places);
  ParsePrecision(options.precision);  // Before the files are read, which may take long.
  const ProgramFiles files = setup.program ? ProgramFiles{.main = path} : FindPrograms(path);
  if (files.was_a_choice) notices_.push_back("the program is " + Printable(files.main));
  FileSource main(files.main, setup.program);
  if (setup.keeps_program_file) {
    program_file_ = setup.program ? std::string(*setup.program) : ReadProgramFile(main.path);
    main.contents = program_file_;
  }
  program_ = LoadProgram(main, release);
  inputs_ = program_->InputNames();
  outputs_ = program_->DefaultFetches();

  PrecisionRequest request({options.precision, options.tuning, setup.tuning, options.tf32}, *program_,
                           places[0].has_value());
  executor_ = MakeExecutor(scope_,
                           {.threads = options.threads,
                            .passes = PassSet::Parse(options.passes),
                            .keep_subnormals = options.keep_subnormals,
                            .precision = request.precision(),
                            .tuned = request.tuned()},
                           places, (setup.always_joins_ranks && CurrentLaunch()) || IsTraining(*program_));
  setup.set_state ? setup.set_state(scope_) : LoadState(files, options, setup);
  if (!IsTraining(*program_) && !setup.keeps_halves) WidenHalfParameters(*program_, scope_);
  request.FindLayers(*program_, scope_);
}

void Session::LoadState(const ProgramFiles& files, const ModelOptions& options, const SessionSetup& setup) {
  if (!options.params.empty()) {
    parameters_path_ = setup.params ? options.params : ResolveParameters(*program_, options.params);
  } else if (!setup.program && (options.startup.empty() || !files.parameters.empty())) {
    parameters_path_ = FindParameters(*program_, files.parameters);
  }
  startup_path_ = options.startup.empty() ? files.startup : options.startup;
  if (!startup_path_.empty()) {
    if (options.startup.empty()) notices_.push_back("the startup program is " + Printable(startup_path_));
    // Always on the CPU, where the random numbers are Paddle's.
    std::vector<Tensor> nothing;
    Executor(*CpuBackend().registry, scope_, {.threads = options.threads, .keep_subnormals = options.keep_subnormals})
        .Run({.program = LoadProgram({startup_path_, setup.startup}, ParseRelease(options.paddle_version))}, {},
             nothing);
  }
  if (parameters_path_.empty()) return;
  if (options.params.empty() && !startup_path_.empty()) {
    notices_.push_back("the parameters are those in " + Printable(parameters_path_));
  }
  const std::vector<std::string> kept =
      LoadParameters(*program_, {parameters_path_, setup.params}, scope_, options.threads);
  if (!kept.empty()) {
    notices_.push_back(fmt::format("{} lacks the optimizer's {}, so the startup program's values stay",
                                   Printable(parameters_path_), QuoteAll(kept, 3)));
  }
}

}  // namespace scull::core
