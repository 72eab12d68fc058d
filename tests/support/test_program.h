#pragma once

#include <map>

#include "framework/executor/executor.h"
#include "tests/support/array.h"

namespace scull::core {

// ThreadSanitizer never learns that a mutex on the stack has ended. It takes the next one at that address for the same,
// and then sees orders of locking that never were. So a scope that tests run on lives on the heap.
inline std::unique_ptr<Scope> NewScope() { return std::make_unique<Scope>(); }

// A program built in a test, with its feeds and its state.
class TestProgram {
 public:
  // Each replaces the value if it is called again.
  TestProgram& Feed(const std::string& name, const Array& value);
  TestProgram& State(const std::string& name, const Array& value);
  TestProgram& Op(std::string type, Arguments inputs, Arguments outputs, Attributes attrs = {});
  // Adds an op that runs a block, which holds the ops that `fill` adds.
  TestProgram& OpWithBlock(std::string type, Arguments inputs, FunctionRef<void()> fill, Attributes attrs = {});
  // Declares a variable in the block that is being filled.
  TestProgram& Declare(const std::string& name, VarDesc var = {});

  // As written so far.
  Program& program() { return program_; }

  // Resolves the ops on first use, after which no more may be added.
  Request RequestFor(std::vector<std::string> fetches, const OpRegistry& registry);
  std::vector<TensorView> Views() const;

  std::vector<Array> Run(Executor& executor, std::vector<std::string> fetches, const OpRegistry& registry);
  // On the built-in ops, with an executor of its own.
  std::vector<Array> Run(std::vector<std::string> fetches, ExecutorOptions options = {.threads = 1});
  std::shared_ptr<const PlanTemplate> Compile(std::vector<std::string> fetches, const PassSet& passes = {});
  std::shared_ptr<const Plan> Lower(std::vector<std::string> fetches, const CompileOptions& options = {});

  const std::unique_ptr<Scope> owned_scope = NewScope();
  Scope& scope = *owned_scope;
  Release release = Release::k2_6;

 private:
  Program program_{.path = "test", .blocks = {Block()}};
  int open_block_ = 0;
  std::shared_ptr<const Program> resolved_;
  std::map<std::string, Tensor> feeds_;
};

const OpRegistry& Builtins();
// With and without the passes, in order and in parallel.
std::vector<ExecutorOptions> EveryWayToRun();
std::vector<std::string> NodeNames(const PlanTemplate& common);

}  // namespace scull::core
