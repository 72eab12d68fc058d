#pragma once

#include <map>

#include "framework/executor/executor.h"
#include "tests/support/array.h"

namespace scull::core {

// A program built in a test, with its feeds and its state.
class TestProgram {
 public:
  // Each replaces the value if it is called again.
  TestProgram& Feed(const std::string& name, const Array& value);
  TestProgram& State(const std::string& name, const Array& value);
  TestProgram& Op(std::string type, Arguments inputs, Arguments outputs, Attributes attrs = {});

  // Resolves the ops on first use, after which no more may be added.
  Request RequestFor(std::vector<std::string> fetches, const OpRegistry& registry);
  std::vector<TensorView> Views() const;

  std::vector<Array> Run(Executor& executor, std::vector<std::string> fetches, const OpRegistry& registry);
  // On the built-in ops, with an executor of its own.
  std::vector<Array> Run(std::vector<std::string> fetches, ExecutorOptions options = {.threads = 1});
  std::shared_ptr<const CompiledGraph> Compile(std::vector<std::string> fetches, const PassSet& passes = {});

  Scope scope;
  Release release = Release::k2_6;

 private:
  Program program_{.path = "test", .blocks = {Block()}};
  std::shared_ptr<const Program> resolved_;
  std::map<std::string, Tensor> feeds_;
};

const OpRegistry& Builtins();
std::vector<std::string> NodeNames(const CompiledGraph& compiled);

}  // namespace scull::core
