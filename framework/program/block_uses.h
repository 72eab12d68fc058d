#pragma once

#include <set>
#include <string>

#include "framework/op/op_registry.h"
#include "framework/program/program.h"

namespace scull::core {

// What a sub-block shares with the blocks around it.
struct BlockUses {
  std::set<std::string> reads;  // Before the block itself has surely written them.
  std::set<std::string> writes;
};

// The block's own ops must have been resolved.
BlockUses FindBlockUses(const Program& program, int block, const OpRegistry& registry);

}  // namespace scull::core
