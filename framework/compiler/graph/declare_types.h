// Types for a program that is being built, in which some sizes are unknown.
#pragma once

#include <map>
#include <string>

#include "framework/op/op_registry.h"
#include "framework/program/program.h"

namespace scull::core {

// The types of the outputs of block 0's last op, by the op's own shape rule, or none if only its kernel knows them.
// The ops before it are those whose results the rule may need: any other variable is taken as declared.
// Rules work on numbers, so they are run twice with different stand-ins for the unknown sizes, and a size that comes
// out differently is unknown. Throws if the op is malformed, or no stand-ins suit it.
std::map<std::string, VarDesc> DeclareOutputs(Program excerpt, const OpRegistry& registry);

}  // namespace scull::core
