#include "tests/support/test_program.h"

#include "api/backend.h"
#include "framework/program/resolve.h"

namespace scull::core {

TestProgram& TestProgram::Feed(const std::string& name, const Array& value) {
  program_.blocks[0].vars[name] = {.is_feed = true, .dtype = value.dtype, .shape = value.shape};
  feeds_[name] = value.ToTensor();
  return *this;
}

TestProgram& TestProgram::State(const std::string& name, const Array& value) {
  program_.blocks[0].vars[name] = {.persistable = true, .dtype = value.dtype, .is_stored = true, .shape = value.shape};
  scope.Set(name, value.ToTensor().view());
  return *this;
}

TestProgram& TestProgram::Op(std::string type, Arguments inputs, Arguments outputs, Attributes attrs) {
  program_.blocks[open_block_].ops.push_back(
      {std::move(type), std::move(inputs), std::move(outputs), std::move(attrs)});
  return *this;
}

TestProgram& TestProgram::OpWithBlock(std::string type, Arguments inputs, FunctionRef<void()> fill, Attributes attrs) {
  const int outer = std::exchange(open_block_, static_cast<int>(program_.blocks.size()));
  attrs.Set("sub_block", int64_t{open_block_});
  program_.blocks.push_back({.parent = outer});
  fill();
  open_block_ = outer;
  return Op(std::move(type), std::move(inputs), {}, std::move(attrs));
}

TestProgram& TestProgram::Declare(const std::string& name, VarDesc var) {
  program_.blocks[open_block_].vars[name] = std::move(var);
  return *this;
}

Request TestProgram::RequestFor(std::vector<std::string> fetches, const OpRegistry& registry) {
  if (!resolved_) {
    ResolveOpsOrFail(program_, release, registry);
    resolved_ = std::make_shared<Program>(program_);
  }
  Request request{.program = resolved_, .fetches = std::move(fetches)};
  for (const auto& [name, tensor] : feeds_) request.feeds.push_back(name);
  return request;
}

std::vector<TensorView> TestProgram::Views() const {
  std::vector<TensorView> views;
  views.reserve(feeds_.size());
  for (const auto& [name, tensor] : feeds_) views.push_back(tensor.view());
  return views;
}

std::vector<Array> TestProgram::Run(Executor& executor, std::vector<std::string> fetches, const OpRegistry& registry) {
  std::vector<Tensor> results;
  executor.Run(RequestFor(std::move(fetches), registry), Views(), results);
  std::vector<Array> arrays;
  arrays.reserve(results.size());
  for (const Tensor& result : results) arrays.push_back(Array::From(result));
  return arrays;
}

std::vector<Array> TestProgram::Run(std::vector<std::string> fetches, ExecutorOptions options) {
  Executor executor(Builtins(), scope, std::move(options));
  return Run(executor, std::move(fetches), Builtins());
}

std::shared_ptr<const PlanTemplate> TestProgram::Compile(std::vector<std::string> fetches, const PassSet& passes) {
  return core::Compile(RequestFor(std::move(fetches), Builtins()), Views(), Builtins(), scope, {.passes = passes});
}

std::shared_ptr<const Plan> TestProgram::Lower(std::vector<std::string> fetches, const CompileOptions& options) {
  return core::Lower(Compile(std::move(fetches), options.passes), Views(), options);
}

const OpRegistry& Builtins() { return *CpuBackend().registry; }

std::vector<ExecutorOptions> EveryWayToRun() {
  std::vector<ExecutorOptions> all;
  for (const char* passes : {"all", "none"}) {
    for (const Scheduling scheduling : {Scheduling::kInOrder, Scheduling::kParallel}) {
      all.push_back({.threads = 3, .passes = PassSet::Parse(passes), .scheduling = scheduling});
    }
  }
  return all;
}

std::vector<std::string> NodeNames(const PlanTemplate& common) {
  std::vector<std::string> names;
  names.reserve(common.calls.size());
  for (const Provenance& call : common.provenance) names.push_back(call.name);
  return names;
}

}  // namespace scull::core
