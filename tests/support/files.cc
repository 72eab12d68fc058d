#include "tests/support/files.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "platform/error.h"
#include "platform/os/file.h"

namespace scull::core {

namespace fs = std::filesystem;

std::string SourcePath(const std::string& relative) {
  const char* moved = std::getenv("SCULL_SOURCE_DIR");
  return std::string(moved != nullptr ? moved : SCULL_SOURCE_DIR) + "/" + relative;
}

std::string SharedPath(const std::string& relative) { return SourcePath("../shared/" + relative); }
bool HasSharedFolder() { return fs::exists(SharedPath("cases")); }

TemporaryFolder::TemporaryFolder() : path_(CreateTemporaryFile()) {
  fs::remove(path_);
  fs::create_directory(path_);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string TemporaryFolder::Write(const std::string& name, std::string_view bytes) const {
  fs::create_directories(fs::path(*this / name).parent_path());
  std::ofstream(*this / name, std::ios::binary) << bytes;
  return *this / name;
}

std::vector<std::string> TemporaryFolder::List() const {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

std::string ErrorFrom(FunctionRef<void()> action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "(no error)";
}

}  // namespace scull::core
