#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "platform/function_ref.h"
#include "report/json_writer.h"

namespace scull::tools {

// A wrong command line, which exits with 2 where other errors exit with 1.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Flag {
  std::string name;   // Of a gflags flag.
  std::string value;  // How its value is shown in the help.
  std::string help;   // If not the flag's own, for flags that commands share.
};

struct Command {
  std::string name;
  std::string operand;  // Ends in "..." if there may be several.
  std::string summary;
  std::vector<Flag> flags;
  void (*run)(const std::vector<std::string>& operands);
};

Command RunCommand();
Command ReportCommand();
Command ExportCommand();
Command InspectCommand();

// Sets the command's flags and returns its operands.
std::vector<std::string> ParseArguments(const Command& command, const std::vector<std::string>& arguments);
std::string HelpFor(const Command& command);

// Turns an Error from `check` into a UsageError about `flag`.
void CheckFlag(std::string_view flag, core::FunctionRef<void()> check);
void RequireChoice(std::string_view flag, const std::string& value, const std::vector<std::string>& choices);
// Refuses an output that would replace one of the inputs.
void RequireNotAnInput(std::string_view flag, const std::string& output, const std::vector<std::string>& inputs);

// Gives `write` a sink for the file at `path`, which appears whole or not at all, or for standard output if it is "".
void WriteOutput(const std::string& path, core::FunctionRef<void(core::TextSink)> write);
void Notice(const std::string& text);

}  // namespace scull::tools
