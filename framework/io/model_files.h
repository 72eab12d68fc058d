// Finds a model's files in any of the ways that Paddle lays them out, going by their content.
#pragma once

#include <string>

#include "framework/program.h"

namespace scull::core {

struct ProgramFiles {
  std::string main;
  std::string startup;  // Set if a folder has two programs and one has "startup" in its name.
};

// `model` is a program, its parameter file, their common prefix or their folder.
ProgramFiles FindPrograms(const std::string& model);

// The combined file or the folder that holds the program's parameters, or "" if none lies beside it.
std::string FindParameters(const Program& program);

}  // namespace scull::core
