#include "framework/program/io/traceback.h"

namespace scull::core {
namespace {

constexpr std::string_view kNameLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

// "conv" of `x = self.conv(x)`, `self.conv[i](x)` or `conv(x)`. A line that calls several sublayers does not say which
// was running, so it gives them all.
std::string CalledIn(std::string_view code) {
  constexpr std::string_view kSelf = "self.";
  std::string members;
  std::string_view plain;
  for (size_t end = 0, start = 0; (start = code.find_first_of(kNameLetters, end)) != std::string::npos;) {
    end = code.find_first_not_of(kNameLetters, start);
    if (end == std::string::npos) break;
    const size_t after = code[end] == '[' ? code.find_first_of("[]", end + 1) : end - 1;
    if (after >= code.size() - 1 || code[after + 1] != '(') continue;
    const std::string_view name = code.substr(start, end - start);
    if (code.substr(0, start).ends_with(kSelf)) {
      members.append(members.empty() ? "" : "|").append(name);
    } else if (start == 0 || code[start - 1] != '.') {
      plain = name;
    }
  }
  return members.empty() ? std::string(plain) : members;
}

}  // namespace

std::string ModulesInTraceback(const std::vector<std::string_view>& lines) {
  std::string scope;
  for (size_t index = 2; index < lines.size(); ++index) {
    if (!lines[index].ends_with(", in __call__") || lines[index].find("layers.py\"") == std::string::npos) continue;
    // Paddle's own frames call the members of a Sequential, or the whole model, and do not name them.
    const std::string_view caller = lines[index - 2];
    if (caller.find("-packages/paddle/") != std::string::npos ||
        caller.find("-packages\\paddle\\") != std::string::npos)
      continue;
    if (const std::string called = CalledIn(lines[index - 1]); !called.empty()) scope += called + "/";
  }
  return scope.empty() ? scope : "/" + scope;
}

}  // namespace scull::core
