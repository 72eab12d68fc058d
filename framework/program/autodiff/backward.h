// Reverse-mode differentiation of a program as written, into ordinary ops with Paddle's names and roles.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "framework/op/op_registry.h"
#include "framework/program/program.h"

namespace scull::core {

struct BackwardRequest {
  std::vector<std::string> targets;
  std::vector<std::string> seeds;  // For each target, the variable with its gradient, or "" for ones.
  std::vector<std::string> sources;
  std::set<std::string> stopped;  // No gradient flows into these.
  bool of_loss = false;           // Then the targets are single numbers, and their seeds get the role for that.
};

// What was added to block 0.
struct Backward {
  struct AddedOutput {
    int op;
    std::string slot;
    std::string name;
  };

  std::vector<std::string> gradients;  // For each source; "" if the targets do not depend on it.
  std::vector<std::string> variables;
  std::vector<int> origins;  // For each new op, the forward op that it is the gradient of, or -1.
  // Outputs that a gradient needs and the forward op did not list, as happens in exported models.
  std::vector<AddedOutput> added_outputs;
};

// Throws if an op on the way has no gradient rule, and then leaves the program as it was.
Backward AppendBackward(Program& program, const BackwardRequest& request, const OpRegistry& registry);

}  // namespace scull::core
