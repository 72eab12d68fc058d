#pragma once

#include <string>
#include <vector>

#include "framework/core/scope.h"
#include "framework/program/program.h"
#include "platform/os/file_reader.h"

namespace scull::core {

// The variables that parameter files hold, from every block, in the order of a combined file: by name, bytewise.
std::vector<std::string> StoredVariableNames(const Program& program);
// `name` is one of those.
const VarDesc& StoredVariable(const Program& program, const std::string& name);

// Whether the program has an optimizer.
bool IsTraining(const Program& program);

// Loads a combined file, a folder with a file for each variable, or a .pdparams file and the .pdopt beside it. Each
// variable must have its declared type and shape. Files that give names may lack the optimizer's state where the
// scope has it already; the names of that state are returned. A large file is read on so many threads, or if 0 on one
// for each CPU.
std::vector<std::string> LoadParameters(const Program& program, const FileSource& source, Scope& scope,
                                        int threads = 1);

}  // namespace scull::core
