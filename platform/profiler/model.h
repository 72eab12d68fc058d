// A program as a profile knows it. All steps that run it are of one model, whatever their shapes and fetches.
#pragma once

#include <filesystem>
#include <string>

namespace scull::core::profiler {

struct Model {
  std::string name;
  std::string path;

  auto operator<=>(const Model&) const = default;
};

// For an event that is in no step, or in another profiler's.
inline constexpr int kNoModel = -1;

// Most programs are called inference.pdmodel or the like, so the folder's name says more.
inline std::string NameByFolder(const std::filesystem::path& program) {
  const std::filesystem::path folder = program.lexically_normal().parent_path().filename();
  return folder.empty() || folder == "." || folder == ".." ? program.stem() : folder;
}

}  // namespace scull::core::profiler
