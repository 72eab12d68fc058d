// What translating an op needs to know of the ops that follow it.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "framework/program/io/pir/module.h"

namespace scull::core::pir {

struct Survey {
  explicit Survey(const Block& top);

  std::unordered_set<std::string> given_names;     // Of feeds, fetches and state.
  std::unordered_map<int64_t, std::string> names;  // That later ops give to values.
  std::unordered_set<int64_t> used;
  std::unordered_set<int64_t> overwritten;
  bool has_fetches = false;
  const Op* gradient_seed = nullptr;  // In a training program. Its first operand is the loss.

 private:
  void Visit(const Block& block);
};

// The name that a data, fetch, parameter, set_parameter or shadow_output op gives. Empty for other ops.
std::string GivenName(const Op& op);

}  // namespace scull::core::pir
