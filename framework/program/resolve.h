// Resolving gives each op the meaning that it has in one release of Paddle, so that nothing later needs to know which.
#pragma once

#include <set>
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

// What a sub-block shares with the blocks around it.
struct BlockUses {
  std::set<std::string> reads;  // Before the block itself has surely written them.
  std::set<std::string> writes;
};

// The block's own ops must have been resolved.
BlockUses FindBlockUses(const Program& program, int block, const OpRegistry& registry);

}  // namespace scull::core
