// What a profile calls a model.
#pragma once

#include <string>
#include <string_view>

#include "framework/program/program.h"

namespace scull::core {

// The model_name that PaddleOCR's and PaddleX's inference.yml gives, or "".
std::string NameInSettings(std::string_view yaml);

// By the settings beside a program's file, or else by its folder.
std::string ModelNameOf(const std::string& file);

// Sets `program.model` to that. If there is no such file, the program is
// named by its job, and told from others by its ops.
void NameModel(Program& program, const std::string& file);

// The same whenever a script builds that program.
uint64_t DigestOfOps(const Program& program);

}  // namespace scull::core
