#pragma once

#include <string>
#include <vector>

#include "framework/op/op_registry.h"
#include "framework/program/program.h"

namespace scull::core {

// Fixes an op's meaning as that of `release`, and checks its slots and attributes.
void ResolveOp(OpDesc& op, Release release, const OpRegistry& registry);

// Does so for every op that can run.
// Returns a line for each kind of thing that scull cannot run, with how often and where it first occurs.
std::vector<std::string> ResolveOps(Program& program, Release release, const OpRegistry& registry);

// The same, but throws an Error that lists them all.
void ResolveOpsOrFail(Program& program, Release release, const OpRegistry& registry);

}  // namespace scull::core
