// Starts other programs for `scull exec`.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

namespace scull::tools {

using CommandLine = std::vector<std::string>;

// Its exit status is a shell's: 127 for a command that is not there, and 126 for one that cannot be run.
class CannotStart : public std::runtime_error {
 public:
  CannotStart(const std::string& name, int system_error);
  int status() const { return status_; }

 private:
  int status_;
};

// The file that a shell would run for that name.
std::string FindExecutable(const std::string& name);

// Runs it with no input or output. Returns what it wrote to standard error if it fails, and otherwise "".
std::string ComplaintOf(const CommandLine& command);

// Becomes the command.
[[noreturn]] void ReplaceProcessWith(const CommandLine& command);

// Runs it as if it were this process: it has the standard streams, and gets each signal once. Returns its wait status.
int RunInOwnPlace(const CommandLine& command);

// Ends this process as that one ended.
[[noreturn]] void EndLike(int wait_status);

}  // namespace scull::tools
