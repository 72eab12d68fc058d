#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "scull/tensor.h"

namespace scull {

namespace core {
class Session;
}

// Each means what the flag of that name means to `scull run`.
struct ModelOptions {
  std::string params;
  std::string startup;
  int threads = 0;
  std::string device = "cpu";
  std::string passes = "all";
  std::string paddle_version;
  bool keep_subnormals = false;
  bool tf32 = false;
  int places = 1;
  std::string precision = "float32";
  std::string tuning;
};

// A Paddle program with its persistable variables. Copies share them. Errors are thrown as std::runtime_error, and
// leave the model usable.
class Model {
 public:
  // `path` is a program or its folder. Loads the parameters, or runs the startup program.
  explicit Model(const std::string& path, const ModelOptions& options = {});

  const std::vector<std::string>& input_names() const;
  // The program's fetches, or else its loss.
  const std::vector<std::string>& output_names() const;

  // Runs one step, and returns the variables in `fetches`, or by default the outputs.
  // Any number of threads may call it at once. Steps take turns if they write persistable variables, or are
  // spread over places or ranks.
  std::vector<Tensor> Run(const std::map<std::string, Tensor>& feeds,
                          const std::vector<std::string>& fetches = {}) const;

 private:
  std::shared_ptr<core::Session> session_;
};

}  // namespace scull
