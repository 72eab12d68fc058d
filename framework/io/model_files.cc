#include "framework/io/model_files.h"

#include <algorithm>
#include <filesystem>

#include "framework/io/file_kind.h"
#include "framework/io/parameters.h"
#include "framework/io/program_file.h"
#include "platform/error.h"
#include "platform/file.h"
#include "platform/text.h"

namespace scull::core {
namespace {

namespace fs = std::filesystem;

constexpr size_t kHeadBytes = 4096;

bool IsFile(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

std::string WithExtension(fs::path path, const char* extension) { return path.replace_extension(extension).string(); }

std::vector<std::string> FilesThat(bool (*look_right)(std::string_view head), const fs::path& folder) {
  std::vector<std::string> found;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    try {
      if (look_right(ReadFile(entry.path().string(), kHeadBytes))) found.push_back(entry.path().string());
    } catch (const Error&) {
      // Whatever cannot be read is not part of the model.
    }
  }
  if (error) Fail("{}: cannot be listed: {}; check its permissions", Printable(folder.string()), error.message());
  std::ranges::sort(found);
  return found;
}

ProgramFiles FindProgramsInFolder(const std::string& folder) {
  // Old exports keep the unpruned program beside this one.
  if (const fs::path usual = fs::path(folder) / "__model__"; IsFile(usual)) return {usual.string(), ""};
  std::vector<std::string> programs = FilesThat(LooksLikeProgram, folder);
  // Reading a file that is all but a program gives the better message.
  if (programs.empty()) programs = FilesThat(LooksLikeJsonProgram, folder);
  if (programs.empty()) {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      if (entry.path().extension() == ".pdmodel") return {entry.path().string(), ""};
    }
    Fail("{}: holds no Paddle program; name the folder that has the .pdmodel or __model__ file", Printable(folder));
  }
  if (programs.size() == 1) return {programs[0], ""};
  const auto is_startup = [](const std::string& path) {
    return fs::path(path).filename().string().find("startup") != std::string::npos;
  };
  if (programs.size() == 2 && is_startup(programs[0]) != is_startup(programs[1])) {
    if (is_startup(programs[0])) std::swap(programs[0], programs[1]);
    return {programs[0], programs[1]};
  }
  Fail("{}: holds {} programs ({}); name the one to run", Printable(folder), programs.size(), QuoteAll(programs));
}

}  // namespace

ProgramFiles FindPrograms(const std::string& model) {
  std::error_code error;
  if (fs::is_directory(model, error)) return FindProgramsInFolder(model);
  if (!IsFile(model) && IsFile(model + ".pdmodel")) return {model + ".pdmodel", ""};
  if (model.ends_with(".pdiparams") && IsFile(model) && IsFile(WithExtension(model, ".pdmodel"))) {
    return {WithExtension(model, ".pdmodel"), ""};
  }
  return {model, ""};
}

std::string FindParameters(const Program& program) {
  const std::vector<std::string> names = StoredVariableNames(program);
  if (names.empty()) return "";
  if (std::string own = WithExtension(program.path, ".pdiparams"); IsFile(own)) return own;
  fs::path folder = fs::path(program.path).parent_path();
  if (folder.empty()) folder = ".";
  if (std::ranges::any_of(names, [&](const std::string& name) { return IsFile(folder / name); }))
    return folder.string();

  std::vector<std::string> combined = FilesThat(LooksLikeParameters, folder);
  std::erase_if(combined, [&](const std::string& path) {
    const std::string owner = WithExtension(path, ".pdmodel");
    return IsFile(owner) && !fs::equivalent(owner, program.path);
  });
  if (combined.size() > 1) {
    Fail("{}: has several parameter files beside it ({}); choose one with --params", Printable(program.path),
         QuoteAll(combined, 4));
  }
  if (!combined.empty()) return combined[0];
  for (const char* usual : {"params", "__params__"}) {  // Damaged, then; reading it will say how.
    if (IsFile(folder / usual)) return (folder / usual).string();
  }
  return "";
}

}  // namespace scull::core
