#include "framework/program/io/model_name.h"

#include <algorithm>
#include <filesystem>

#include "framework/program/io/file_kind.h"
#include "framework/program/io/parameters.h"
#include "platform/error.h"
#include "platform/os/file.h"
#include "platform/profiler/model.h"
#include "platform/profiler/names.h"
#include "platform/text.h"

namespace scull::core {
namespace {

constexpr size_t kLongestModelName = 100;
// The name comes first, and a recogniser's alphabet after it.
constexpr size_t kSettingsBytesRead = 64 << 10;

std::string NameBeside(const std::filesystem::path& program) {
  const std::string settings = PrefixOf(program.string()) + ".yml";
  try {
    return IsFile(settings) ? NameInSettings(ReadFile(settings, kSettingsBytesRead)) : "";
  } catch (const Error&) {
    return "";  // The model runs without it.
  }
}

const char* JobOf(const Program& program) {
  if (IsTraining(program)) return "training program";
  const auto reads = [](const OpDesc& op) {
    return std::ranges::any_of(op.inputs, [](const auto& slot) { return !slot.second.empty(); });
  };
  return std::ranges::any_of(program.blocks[0].ops, reads) ? "inference program" : "startup program";
}

}  // namespace

std::string NameInSettings(std::string_view yaml) {
  constexpr std::string_view kKey = "model_name:";
  constexpr std::string_view kAround = " \t\r\"'";
  for (const std::string& whole : Split(WithoutByteOrderMark(yaml), '\n')) {
    std::string_view line = std::string_view(whole).substr(0, whole.find(" #"));
    line.remove_prefix(std::min(line.find_first_not_of(kAround), line.size()));
    if (!line.starts_with(kKey)) continue;
    line.remove_prefix(std::min(line.find_first_not_of(kAround, kKey.size()), line.size()));
    line = line.substr(0, line.find_last_not_of(kAround) + 1);
    return line.size() <= kLongestModelName && line != "null" ? std::string(line) : "";
  }
  return "";
}

std::string ModelNameOf(const std::string& file) {
  const std::string path = std::filesystem::absolute(file).lexically_normal();
  const std::string given = NameBeside(path);
  return given.empty() ? profiler::NameByFolder(path) : given;
}

void NameModel(Program& program, const std::string& file) {
  if (!IsFile(file)) {
    const std::string path = fmt::format("{} {:08x}", program.path, DigestOfOps(program) >> 32);
    program.model = profiler::InternModel(JobOf(program), path);
    return;
  }
  const std::string path = std::filesystem::absolute(file).lexically_normal();
  program.model = profiler::InternModel(ModelNameOf(path), path);
}

uint64_t DigestOfOps(const Program& program) {
  std::string text;
  for (const OpDesc& op : program.blocks[0].ops) {
    text += op.type;
    for (const auto& [slot, names] : op.inputs) text += Join(names, " ");
  }
  return std::hash<std::string>()(text);
}

}  // namespace scull::core
