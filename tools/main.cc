#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <new>

#include "platform/error.h"
#include "platform/text.h"
#include "tools/child_process.h"
#include "tools/command.h"
#include "tools/stop_signal.h"

namespace scull::tools {
namespace {

constexpr int kFailed = 1;
constexpr int kBadCommandLine = 2;

std::string Overview(const std::vector<Command>& commands) {
  std::string text = "usage: scull COMMAND ...\n\nRuns PaddlePaddle programs, and says where the time went.\n\n";
  for (const Command& command : commands) {
    text += fmt::format("  {:<19}{}\n", command.name + " " + command.operand,
                        command.summary.substr(0, command.summary.find('\n')));
  }
  return text + "\nscull COMMAND --help lists its flags.\n";
}

bool AsksForHelp(const std::string& argument) { return argument == "--help" || argument == "-h"; }

int Dispatch(std::vector<std::string> arguments) {
  const std::vector<Command> commands = {ExecCommand(),   RunCommand(),      BenchCommand(),  TuneCommand(),
                                         ReportCommand(), TopCommand(),      DiffCommand(),   WhatIfCommand(),
                                         ExportCommand(), TimelineCommand(), InspectCommand()};
  const std::string name = arguments.empty() ? "" : arguments[0];
  if (AsksForHelp(name) || name == "help" || name == "--version") {
    std::fputs(name == "--version" ? "scull " SCULL_VERSION "\n" : Overview(commands).c_str(), stdout);
    return 0;
  }
  const auto command = std::ranges::find(commands, name, &Command::name);
  if (command == commands.end()) {
    if (!arguments.empty()) std::fprintf(stderr, "error: there is no command %s\n", core::Quote(name).c_str());
    std::fputs(Overview(commands).c_str(), stderr);
    return kBadCommandLine;
  }
  arguments.erase(arguments.begin());
  const auto is_past_flags = [&](const std::string& argument) {
    return argument == "--" || (command->takes_a_command && !argument.starts_with('-'));
  };
  if (std::any_of(arguments.begin(), std::ranges::find_if(arguments, is_past_flags), AsksForHelp)) {
    std::fputs(HelpFor(*command).c_str(), stdout);
    return 0;
  }
  try {
    command->run(ParseArguments(*command, arguments));
  } catch (const UsageError& error) {
    std::fprintf(stderr, "error: %s\nSee scull %s --help.\n", error.what(), name.c_str());
    return kBadCommandLine;
  }
  const bool is_written = std::fflush(stdout) == 0 && std::ferror(stdout) == 0;
  DieIfStopRequested();
  core::Require(is_written, "standard output cannot be written; check the disk or the pipe that it goes to");
  return 0;
}

}  // namespace
}  // namespace scull::tools

int main(int argc, char** argv) {
  // A limit on file sizes is then a failed write, like a full disk. Unlike SIG_IGN, a handler is not passed on to the
  // command of `scull exec`.
  if (std::signal(SIGXFSZ, [](int /*signal*/) {}) == SIG_IGN) std::signal(SIGXFSZ, SIG_IGN);
  try {
    return scull::tools::Dispatch({argv + 1, argv + argc});
  } catch (const std::bad_alloc&) {
    std::fputs("error: out of memory; use a smaller batch or input\n", stderr);
  } catch (const scull::tools::CannotStart& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return error.status();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
  }
  return scull::tools::kFailed;
}
