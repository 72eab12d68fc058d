#include "tools/python_hook.h"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "platform/error.h"
#include "platform/os/file.h"
#include "platform/text.h"

namespace scull::tools {
namespace {

namespace fs = std::filesystem;

constexpr const char* kHookCheck = "scull.py";

std::string FindHookFolder() {
  const fs::path beside = fs::read_symlink("/proc/self/exe").parent_path();
  // In a wheel, in the build tree, and after `cmake --install`.
  for (const char* package : {".", "../python/scull", SCULL_BINARY_TO_DATA}) {
    const fs::path folder = (beside / package / "_hook").lexically_normal();
    if (!core::IsFile(folder / kHookCheck)) continue;
    core::Require(folder.string().find(':') == std::string::npos,
                  "{}: has a colon, which PYTHONPATH cannot hold; install scull elsewhere",
                  core::Printable(folder.string()));
    return folder;
  }
  core::Fail("{}: scull's Python files are not beside this program; install scull again",
             core::Printable(beside.string()));
}

bool IsPython(const fs::path& program) {
  return fnmatch("@(python|pypy)*([0-9.])?([a-z])", program.filename().c_str(), FNM_EXTMATCH) == 0;
}

// For a script, the words of its first line, without any `env` and its options. Otherwise none.
CommandLine InterpreterOfScript(const std::string& path) {
  constexpr size_t kLongestLine = 256;
  std::string line = access(path.c_str(), R_OK) == 0 ? core::ReadFile(path, kLongestLine) : "";
  if (!line.starts_with("#!")) return {};
  std::ranges::replace(line, '\t', ' ');
  CommandLine words = core::Split(std::string_view(line).substr(2, line.find('\n') - 2), ' ');
  if (words.empty() || fs::path(words[0]).filename() != "env") return words;
  const auto is_program = [](const std::string& word) { return word[0] != '-' && word.find('=') == std::string::npos; };
  return {std::find_if(words.begin() + 1, words.end(), is_program), words.end()};
}

// Those of Python's own options that change where it looks for modules.
CommandLine ImportOptions(const CommandLine& python) {
  CommandLine options;
  for (size_t i = 1; i < python.size() && python[i].size() > 1 && python[i][0] == '-' && python[i][1] != '-'; ++i) {
    const std::string& letters = python[i];
    const size_t with_value = letters.find_first_of("cmWX");
    for (const char letter : letters.substr(0, with_value)) {
      if (std::string_view("EISs").find(letter) != std::string_view::npos) options.push_back({'-', letter});
    }
    if (with_value == std::string::npos) continue;
    if (letters[with_value] == 'c' || letters[with_value] == 'm') break;
    if (with_value + 1 == letters.size()) ++i;
  }
  return options;
}

// A virtual environment has one Python. If scull and numpy are installed in it, starting that to ask would only take
// time.
bool IsOwnEnvironment(const std::string& python, const fs::path& hook) {
  const fs::path environment = fs::absolute(FindExecutable(python)).parent_path().parent_path();
  const fs::path packages = hook.parent_path().parent_path();  // Which is lib/python3.N/site-packages.
  std::error_code ignored;
  return core::IsFile(environment / "pyvenv.cfg") && fs::equivalent(packages / "../../..", environment, ignored) &&
         fs::is_directory(packages / "numpy", ignored);
}

}  // namespace

void HookPython(const CommandLine& command) {
  const std::string executable = FindExecutable(command[0]);
  const std::string hook = FindHookFolder();
  const char* others = std::getenv("PYTHONPATH");
  // An empty entry would stand for the current folder.
  setenv("PYTHONPATH", (others == nullptr || *others == '\0' ? hook : hook + ":" + others).c_str(), 1);

  const CommandLine python = IsPython(command[0]) ? command : InterpreterOfScript(executable);
  if (python.empty() || !IsPython(python[0])) return;
  CommandLine check = ImportOptions(python);
  if (check.empty() && IsOwnEnvironment(python[0], hook)) return;
  check.insert(check.begin(), {python[0], "-B"});
  check.push_back(fs::path(hook) / kHookCheck);
  const std::vector<std::string> lines = core::Split(ComplaintOf(check), '\n');
  if (!lines.empty())
    core::Fail("{}: scull cannot stand in for Paddle there: {}", core::Printable(python[0]),
               core::Printable(lines.back()));
}

}  // namespace scull::tools
