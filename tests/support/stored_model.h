#pragma once

#include "framework/executor/executor.h"

namespace scull::core {

// With its ops resolved.
std::shared_ptr<const Program> LoadProgram(const std::string& path);

// A model's folder, ready for a first step on the feed.npz of `case_folder`. It fetches what `answers` there holds.
struct StoredModel {
  StoredModel(const std::string& model, const std::string& case_folder, const std::string& answers = "expect.npz");

  Request request;
  Scope scope;
  std::vector<NamedTensor> feeds;
  std::vector<TensorView> views;
  std::vector<NamedTensor> expected;
};

}  // namespace scull::core
