#include "tools/command.h"

#include <algorithm>
#include <charconv>
#include <cstdio>

#include "platform/collective/ranks.h"
#include "platform/error.h"
#include "platform/os/file.h"
#include "platform/text.h"
#include "tools/shared_flags.h"

DEFINE_string(out, "", "");
DEFINE_string(format, "text", "");
DEFINE_int32(threads, 0, "0 uses every CPU that the process may.");
DEFINE_string(model, "", "Leaves out all but that model's steps. Give its name, a part of that, or its folder.");
DEFINE_string(shape, "", "");
DEFINE_string(sorted_key, "", "");
DEFINE_string(paddle_version, "", "Whose answers to give where releases differ. By default the file's stamp chooses.");

namespace scull::tools {

using core::Quote;

// gflags' own parser would accept every command's flags, and exit with 1 on a bad one.
std::vector<std::string> ParseArguments(const Command& command, const std::vector<std::string>& arguments) {
  std::vector<std::string> operands;
  for (auto argument = arguments.begin(); argument != arguments.end(); ++argument) {
    if (*argument == "--") {
      operands.insert(operands.end(), argument + 1, arguments.end());
      break;
    }
    if (!argument->starts_with('-') && command.takes_a_command) {
      operands.assign(argument, arguments.end());
      break;
    }
    if (!argument->starts_with('-')) {
      operands.push_back(*argument);
      continue;
    }
    const size_t equals = argument->find('=');
    std::string name = argument->substr(0, equals);
    name.erase(0, name.find_first_not_of('-'));
    std::ranges::replace(name, '-', '_');
    const auto flag = std::ranges::find(command.flags, name, &Flag::name);
    if (flag == command.flags.end())
      throw UsageError(fmt::format("there is no flag {}", Quote(argument->substr(0, equals))));
    if (flag->value.empty()) {
      if (equals != std::string::npos) throw UsageError(fmt::format("--{} is a switch; give it no value", name));
      gflags::SetCommandLineOption(name.c_str(), "true");
      continue;
    }
    if (equals == std::string::npos && argument + 1 == arguments.end()) {
      throw UsageError(fmt::format("--{} needs a value: --{}={}", name, name, flag->value));
    }
    const std::string value = equals == std::string::npos ? *++argument : argument->substr(equals + 1);
    if (gflags::SetCommandLineOption(name.c_str(), value.c_str()).empty()) {
      throw UsageError(fmt::format("--{} is {}; it must be a whole number", name, Quote(value)));
    }
  }
  const std::vector<std::string> wanted = core::Split(command.operand, ' ');
  if (operands.empty() && command.takes_a_command)
    throw UsageError(fmt::format("COMMAND is missing, as in: scull {} -- python app.py", command.name));
  if (operands.size() < wanted.size()) throw UsageError(fmt::format("{} is missing", wanted[operands.size()]));
  if (operands.size() > wanted.size() && !command.operand.ends_with("...")) {
    throw UsageError(fmt::format("it takes {}, but was given {}", wanted.empty() ? "only flags" : command.operand,
                                 core::QuoteAll(operands)));
  }
  return operands;
}

std::string HelpFor(const Command& command) {
  const std::string form = command.takes_a_command   ? "[flags] -- COMMAND [ARG...]"
                           : command.operand.empty() ? "[flags]"
                                                     : command.operand + " [flags]";
  std::string help = fmt::format("usage: scull {} {}\n\n{}\n\n", command.name, form, command.summary);
  for (const Flag& flag : command.flags) {
    const gflags::CommandLineFlagInfo info = gflags::GetCommandLineFlagInfoOrDie(flag.name.c_str());
    const bool is_switch = flag.value.empty();
    std::string text = flag.help.empty() ? info.description : flag.help;
    if (!is_switch && !info.default_value.empty() && flag.help.find("default") == std::string::npos)
      text += " Default: " + info.default_value + ".";
    help += fmt::format("  --{}{}\n{}", flag.name, is_switch ? "" : "=" + flag.value, core::Wrap(text, "      "));
  }
  return help;
}

bool IsGiven(const char* flag) { return !gflags::GetCommandLineFlagInfoOrDie(flag).is_default; }

void CheckFlag(std::string_view flag, core::FunctionRef<void()> check) {
  try {
    check();
  } catch (const core::Error& error) {
    throw UsageError(fmt::format("--{}: {}", flag, error.what()));
  }
}

void RequireChoice(std::string_view flag, const std::string& value, const std::vector<std::string>& choices) {
  if (std::ranges::find(choices, value) != choices.end()) return;
  throw UsageError(fmt::format("--{} is {}; it must be {}", flag, Quote(value), core::Join(choices, " or ")));
}

void RequireRange(std::string_view flag, int64_t value, int64_t least, int64_t most) {
  if (value < least || value > most)
    throw UsageError(fmt::format("--{}: it is {}; it must be from {} to {}", flag, value, least, most));
}

double ParseAmount(std::string_view flag, const std::string& value) {
  constexpr double kLargest = 1e12;
  double amount = -1;
  const char* end = value.data() + value.size();
  if (std::from_chars(value.data(), end, amount).ptr == end && amount >= 0 && amount <= kLargest) return amount;
  throw UsageError(fmt::format("--{} has {}; it must be a number from 0 to {:g}", flag, Quote(value), kLargest));
}

void WriteOutput(const std::string& path, core::FunctionRef<void(core::TextSink)> write) {
  if (path.empty()) {
    write([](std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); });
    return;
  }
  core::AtomicFile file(path);
  write([&](std::string_view text) { file.Write(text); });
  file.Commit();
}

void PrintView(const core::View& view, const std::string& format, const core::TextLayout& layout) {
  WriteOutput("", [&](core::TextSink sink) {
    core::JsonWriter json(sink);
    if (format == "json") return core::WriteJson(view, json);
    sink(format == "csv" ? core::AsCsv(view) : core::AsText(view, layout));
  });
}

void Notice(const std::string& text) {
  if (core::IsFirstRank()) std::fprintf(stderr, "note: %s\n", text.c_str());
}

}  // namespace scull::tools
