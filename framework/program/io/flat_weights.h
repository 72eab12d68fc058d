// Paddle 2's recurrent layers have one more parameter, which no op uses: all their weights end to end. In Paddle it
// shares their memory and is loaded after them, so a stale one in a checkpoint would undo their training.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "framework/core/scope.h"
#include "framework/program/program.h"

namespace scull::core {

// The weights that each such parameter is made of.
using FlatWeights = std::map<std::string, std::vector<std::string>>;

// The program does not say which they are, so this goes by their values, and must come before any training.
FlatWeights FindFlatWeights(const Program& program, Scope& scope);

void RefreshFlatWeights(const FlatWeights& flat_weights, Scope& scope);

}  // namespace scull::core
