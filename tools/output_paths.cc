#include "tools/output_paths.h"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <set>

#include "framework/program/io/model_files.h"
#include "platform/error.h"
#include "platform/text.h"
#include "tools/command.h"

namespace scull::tools {

namespace fs = std::filesystem;
using core::Quote;

void RequireHarmlessOutput(std::string_view flag, const std::string& output, const std::vector<std::string>& inputs) {
  std::error_code ignored;
  if (output.empty() || fs::is_other(output, ignored)) return;
  const auto resolved = [&](const std::string& path) { return fs::weakly_canonical(fs::absolute(path), ignored); };
  const fs::path target = resolved(output);
  for (const std::string& input : inputs) {
    if (input.empty() || target.empty() || target != resolved(input)) continue;
    throw UsageError(
        fmt::format("--{} would replace {}, which this command also uses; choose another path", flag, Quote(input)));
  }
  CheckFlag(flag, [&] { core::RequireNoModelAt(output); });
}

void RequireFittingName(std::string_view flag, const std::string& output, std::string_view content,
                        std::string_view extension) {
  // Any other ending may be a part of the name, as in "run.1".
  static const std::set<std::string> kFormats = {
      ".csv", ".gz",  ".h5",   ".htm",   ".html",      ".jpeg",    ".jpg",   ".json",     ".jsonl",  ".mat",
      ".npy", ".npz", ".onnx", ".pbtxt", ".pdiparams", ".pdmodel", ".pdopt", ".pdparams", ".pickle", ".pkl",
      ".png", ".pt",  ".tsv",  ".txt",   ".xlsx",      ".xml",     ".yaml",  ".yml"};
  const std::string given = ExtensionOf(output);
  if (given == extension || !kFormats.contains(given)) return;
  throw UsageError(fmt::format("--{} writes {}, not a {} file; name it {}", flag, content, given,
                               Quote(fs::path(output).replace_extension(extension).string())));
}

std::string ExtensionOf(const std::string& path) {
  std::string extension = fs::path(path).extension();
  std::ranges::transform(extension, extension.begin(), [](uint8_t c) { return static_cast<char>(std::tolower(c)); });
  return extension;
}

}  // namespace scull::tools
