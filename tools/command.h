#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "platform/function_ref.h"
#include "report/formats/view.h"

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
  std::string operand;  // A word for each. It ends in "..." if there may be more.
  std::string summary;
  std::vector<Flag> flags;
  void (*run)(const std::vector<std::string>& operands);
  bool takes_a_command = false;  // Then all from the first operand on is that command's, flags too.
};

Command ExecCommand();
Command RunCommand();
Command BenchCommand();
Command TuneCommand();
Command ReportCommand();
Command TopCommand();
Command DiffCommand();
Command WhatIfCommand();
Command ExportCommand();
Command TimelineCommand();
Command InspectCommand();

// Sets the command's flags and returns its operands.
std::vector<std::string> ParseArguments(const Command& command, const std::vector<std::string>& arguments);
std::string HelpFor(const Command& command);

bool IsGiven(const char* flag);
// Turns an Error from `check` into a UsageError about `flag`.
void CheckFlag(std::string_view flag, core::FunctionRef<void()> check);
void RequireChoice(std::string_view flag, const std::string& value, const std::vector<std::string>& choices);
void RequireRange(std::string_view flag, int64_t value, int64_t least, int64_t most);
// A number that is not negative.
double ParseAmount(std::string_view flag, const std::string& value);

// Gives `write` a sink for the file at `path`, which appears whole or not at all, or for standard output if it is "".
void WriteOutput(const std::string& path, core::FunctionRef<void(core::TextSink)> write);
// `format` is text, json or csv.
void PrintView(const core::View& view, const std::string& format, const core::TextLayout& layout);
void Notice(const std::string& text);

}  // namespace scull::tools
