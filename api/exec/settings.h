// What `scull exec` asks of the processes that it starts. It reaches them, and their children, in the environment.
#pragma once

#include <string>

#include "scull/profiler.h"

namespace scull::core {

struct ExecSettings {
  ProfilerOptions profiler;  // Nothing is recorded if its path is empty.
  std::string sorted_key;
  std::string feeds_folder;  // No feeds are kept if it is empty.
  std::string precision;     // At most one of these two is not empty.
  std::string tuning;
};

// Paths must be absolute, since a command may change its folder. What is empty stays as an outer `scull exec` set it.
void PutInEnvironment(const ExecSettings& settings);

// Those that this process was started with.
const ExecSettings& InheritedExecSettings();

}  // namespace scull::core
