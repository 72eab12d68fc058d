// Finds a model's files in any of the ways that Paddle lays them out, going by their content.
#pragma once

#include <string>

#include "framework/program/program.h"

namespace scull::core {

struct ProgramFiles {
  std::string main;
  std::string startup;        // Set if the model was given as a folder that has one program with "startup" in its name.
  std::string parameters;     // Set if the model was given as a parameter file.
  bool was_a_choice = false;  // Whether other programs beside it were passed over.
};

// `model` is a program, its parameter file, their common prefix or their folder.
ProgramFiles FindPrograms(const std::string& model);

// What LoadParameters should be given for the parameters beside the program, or "" if there are none.
// `hint` is ProgramFiles::parameters.
std::string FindParameters(const Program& program, const std::string& hint = "");

// The same for a file, a prefix or a folder that the user named.
std::string ResolveParameters(const Program& program, const std::string& path);

// Throws if there is a program or parameters at `path`, which a result, a report or a timeline would then replace.
void RequireNoModelAt(const std::string& path);

}  // namespace scull::core
