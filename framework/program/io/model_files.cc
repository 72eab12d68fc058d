#include "framework/program/io/model_files.h"

#include <algorithm>
#include <filesystem>

#include "framework/program/io/checkpoint.h"
#include "framework/program/io/file_kind.h"
#include "framework/program/io/parameters.h"
#include "framework/program/io/program_file.h"
#include "platform/error.h"
#include "platform/os/file.h"
#include "platform/text.h"

namespace scull::core {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<std::string>;

constexpr int kDeepestNesting = 4;
constexpr const char* kExportRemedy =
    "export the model with paddle.jit.save or save_inference_model, or name its program and give these with --params";

std::string FileName(const std::string& path) { return fs::path(path).filename(); }
fs::path FolderOf(const std::string& path) {
  return fs::path(path).has_parent_path() ? fs::path(path).parent_path() : ".";
}

std::string Head(const std::string& path) {
  try {
    return ReadFile(path, kHeadBytes);
  } catch (const Error&) {
    return "";  // Whatever cannot be read is not part of the model.
  }
}

bool IsProgram(const std::string& path) {
  const std::string head = Head(path);
  return LooksLikeProgram(head) || LooksLikeJsonProgram(head);
}

bool HoldsParameters(const std::string& path) {
  const std::string head = Head(path);
  return LooksLikeParameters(head) || (LooksLikePickle(head) && path.ends_with("params"));
}

bool IsStartup(const std::string& path) { return FileName(path).find("startup") != std::string::npos; }

// By name, without what editors, archivers and interrupted saves hide there.
Paths Entries(const fs::path& folder) {
  Paths paths;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with('.') && name != "__MACOSX") paths.push_back(entry.path());
  }
  if (error) Fail("{}: cannot be listed: {}; check its permissions", Printable(folder.string()), error.message());
  std::ranges::sort(paths);
  return paths;
}

template <typename Predicate>
Paths Those(Paths paths, Predicate wanted) {
  std::erase_if(paths, [&](const std::string& path) { return !wanted(path); });
  return paths;
}

// Of one model in several forms, the first is taken. A damaged file counts, so that reading it says what is wrong.
std::string ProgramWithPrefix(const std::string& prefix) {
  for (const char* extension : {"", ".pdmodel", ".json", ".pbtxt", ".program"}) {
    if (IsProgram(prefix + extension)) return prefix + extension;
  }
  if (IsFile(prefix + ".pdmodel")) return prefix + ".pdmodel";
  // Other things than programs are JSON, but not beside a .pdiparams of their name.
  return IsFile(prefix + ".json") && IsFile(prefix + ".pdiparams") ? prefix + ".json" : "";
}

std::string ParametersWithPrefix(const std::string& prefix) {
  for (const char* extension : {".pdiparams", ".pdparams"}) {
    if (IsFile(prefix + extension)) return prefix + extension;
  }
  return "";
}

// Leaves one program for each model.
void DropOtherForms(Paths& programs, const fs::path& folder) {
  const std::string checkpoint = folder / kCheckpointProgram;
  const std::string saved = IsFile(checkpoint) ? ReadFile(checkpoint) : "";
  std::erase_if(programs, [&](const std::string& path) {
    if (path == checkpoint) return false;
    // This also drops __model__.main_program, the unpruned program of old exports.
    const std::string prefix = fs::path(path).replace_extension();
    if (const std::string first = ProgramWithPrefix(prefix); first != path && IsProgram(first)) return true;
    // A program that was trained into its own folder goes on from there.
    return !saved.empty() && std::ranges::any_of(Paths{path, prefix + ".json", prefix + ".pbtxt"},
                                                 [&](auto& form) { return IsFile(form) && ReadFile(form) == saved; });
  });
}

ProgramFiles ChooseProgram(Paths programs, const fs::path& folder) {
  const auto is_main = [](const std::string& path) { return !IsStartup(path); };
  const bool is_a_choice = Those(programs, is_main).size() > 1;
  DropOtherForms(programs, folder);
  const Paths startups = Those(programs, IsStartup);
  Paths mains = Those(programs, is_main);
  if (mains.empty() && startups.size() == 1) return {.main = startups[0]};
  if (mains.size() > 1 && startups.size() == 1) {  // A training script's test program is not a second model.
    mains = Those(mains, [](const std::string& path) { return !FileName(path).starts_with("test"); });
  }
  if (mains.size() != 1) {
    Fail("{}: holds {} programs ({}); name the one to run", Printable(folder.string()), programs.size(),
         QuoteAll(programs));
  }
  return {.main = mains[0], .startup = startups.size() == 1 ? startups[0] : "", .was_a_choice = is_a_choice};
}

[[noreturn]] void FailNoProgram(const std::string& folder, const Paths& entries) {
  const std::string start = Printable(folder) + ": holds no Paddle program";
  for (const std::string& path : entries) {
    const std::string head = Head(path);
    if (StandsInForAModel(head)) Fail("{}; {} is {}", start, Quote(FileName(path)), DescribeContent(head));
  }
  if (const Paths weights = Those(entries, HoldsParameters); !weights.empty()) {
    Fail("{}, only weights ({}); {}", start, QuoteAll(weights, 3), kExportRemedy);
  }
  if (const Paths folders = Those(entries, IsFolder); !folders.empty()) {
    Fail("{}; name one of the folders in it ({})", start, QuoteAll(folders));
  }
  Fail("{}; name the folder that has the .pdmodel, .json or __model__ file", start);
}

ProgramFiles FindInFolder(const std::string& folder, int depth) {
  const Paths entries = Entries(folder);
  if (Paths programs = Those(entries, IsProgram); !programs.empty()) return ChooseProgram(std::move(programs), folder);
  for (const std::string& path : Those(entries, IsFile)) {  // Damaged, then; reading it will say how.
    if (FileName(path) == "__model__" || path == ProgramWithPrefix(PrefixOf(path))) return {.main = path};
  }
  const Paths folders = Those(entries, IsFolder);
  if (folders.size() == 1 && depth < kDeepestNesting && Those(entries, HoldsParameters).empty()) {
    return FindInFolder(folders[0], depth + 1);  // As unpacking an archive leaves it.
  }
  FailNoProgram(folder, entries);
}

ProgramFiles FindForParameters(const std::string& parameters) {
  const fs::path folder = FolderOf(parameters);
  if (std::string own = ProgramWithPrefix(PrefixOf(parameters)); !own.empty()) {
    return {.main = std::move(own), .parameters = parameters};
  }
  Paths programs = Those(Entries(folder), IsProgram);
  if (programs.empty()) {
    Fail("{}: holds weights, and there is no program beside it; {}", Printable(parameters), kExportRemedy);
  }
  ProgramFiles files = ChooseProgram(std::move(programs), folder);
  files.parameters = parameters;
  files.was_a_choice = true;
  return files;
}

bool HasFilesOfVariables(const Program& program, const fs::path& folder) {
  return std::ranges::any_of(StoredVariableNames(program), [&](auto& name) { return IsFile(folder / name); });
}

std::string OnlyOne(Paths candidates, const fs::path& folder) {
  const auto is_combined = [](const std::string& path) { return LooksLikeParameters(Head(path)); };
  if (std::ranges::any_of(candidates, is_combined)) candidates = Those(std::move(candidates), is_combined);
  if (candidates.size() > 1) {
    Fail("{}: holds several parameter files ({}); choose one with --params", Printable(folder.string()),
         QuoteAll(candidates, 4));
  }
  if (!candidates.empty()) return candidates[0];
  for (const char* usual : {"params", "__params__"}) {  // Damaged, then; reading it will say how.
    if (IsFile(folder / usual)) return folder / usual;
  }
  return "";
}

}  // namespace

ProgramFiles FindPrograms(const std::string& model) {
  if (IsFolder(model)) return FindInFolder(model, 0);
  if (!IsFile(model)) {
    if (std::string program = ProgramWithPrefix(model); !program.empty()) return {.main = std::move(program)};
    const std::string parameters = ParametersWithPrefix(model);
    return parameters.empty() ? ProgramFiles{.main = model} : FindForParameters(parameters);
  }
  if (model.ends_with(".pdopt") || model.ends_with(".pdiparams.info")) {
    const std::string parameters = ParametersWithPrefix(PrefixOf(model));
    return FindForParameters(parameters.empty() ? model : parameters);
  }
  const bool is_damaged_parameters = model.ends_with("params") && !ProgramWithPrefix(PrefixOf(model)).empty();
  if (!IsProgram(model) && (HoldsParameters(model) || is_damaged_parameters)) return FindForParameters(model);
  return {.main = model};
}

std::string FindParameters(const Program& program, const std::string& hint) {
  const Paths names = StoredVariableNames(program);
  if (names.empty()) return "";
  if (!hint.empty() && !std::ranges::binary_search(names, FileName(hint))) return hint;
  const std::string prefix = PrefixOf(program.path);
  if (std::string own = ParametersWithPrefix(prefix); !own.empty()) return own;
  const fs::path folder = FolderOf(program.path);
  if (HasFilesOfVariables(program, folder)) return folder;
  const auto is_unclaimed = [&](const std::string& path) {
    return HoldsParameters(path) && ProgramWithPrefix(PrefixOf(path)).empty();
  };
  return OnlyOne(Those(Entries(folder), is_unclaimed), folder);
}

std::string ResolveParameters(const Program& program, const std::string& path) {
  std::string found;
  if (IsFolder(path)) {
    if (const fs::path checkpoint = fs::path(path) / kCheckpointParameters; IsFile(checkpoint)) return checkpoint;
    if (!HasFilesOfVariables(program, path)) found = OnlyOne(Those(Entries(path), HoldsParameters), path);
  } else if (!IsFile(path) || path.ends_with(".pdopt")) {
    found = ParametersWithPrefix(IsFile(path) ? PrefixOf(path) : path);
  }
  return found.empty() ? path : found;
}

void RequireNoModelAt(const std::string& path) {
  const std::string head = IsFile(path) ? Head(path) : "";
  if (head.empty()) return;
  const char* kind = DescribeModelFile(head);
  if (LooksLikeProgram(head)) kind = "a program";
  // A damaged one may yet be mended, and Python 2's pickles have no signature.
  for (const char* extension : {".pdmodel", ".pdiparams", ".pdiparams.info", ".pdparams", ".pdopt"}) {
    if (kind == nullptr && path.ends_with(extension)) kind = "a model's file";
  }
  if (kind != nullptr) Fail("{}: is {}, which would be lost; choose another path", Printable(path), kind);
}

}  // namespace scull::core
