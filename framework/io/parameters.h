#pragma once

#include <string>
#include <vector>

#include "framework/program.h"
#include "framework/scope.h"

namespace scull::core {

// The variables that parameter files hold, in the order of a combined file: by name, bytewise.
std::vector<std::string> StoredVariableNames(const Program& program);

// Loads a combined file, or a folder with a file for each variable. Each must have its declared type and shape.
void LoadParameters(const Program& program, const std::string& path, Scope& scope);

}  // namespace scull::core
