#include "api/exec/profile_parts.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "api/profiling.h"
#include "platform/collective/ranks.h"
#include "platform/error.h"
#include "platform/os/file.h"
#include "platform/os/file_lock.h"
#include "platform/profiler/timeline_format.h"
#include "platform/text.h"

namespace scull::core {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPartSuffix = ".part";

// It has a line for each part: what that adds to the profile's path, and a full stop in case that is nothing.
std::string ListBeside(const fs::path& profile) {
  return profile.parent_path() / fmt::format(".{}.parts", profile.filename().string());
}

std::vector<std::string> ListedParts(const std::string& profile) {
  std::vector<std::string> parts = Split(ReadFile(ListBeside(profile)), '\n');
  for (std::string& part : parts) {
    part.pop_back();
    part.insert(0, profile);
  }
  return parts;
}

bool IsPartOf(const std::string& profile, const std::string& path) {
  const std::string prefix = profile + std::string(kPartSuffix);
  return path.size() > prefix.size() && path.starts_with(prefix) &&
         path.find_first_not_of("0123456789", prefix.size()) == std::string::npos && IsFile(path) &&
         ReadFile(path, profiler::kTimelineMagic.size()) == profiler::kTimelineMagic;
}

}  // namespace

ProfileParts::ProfileParts(const std::string& profile) : profile_(profile) {
  std::error_code ignored;
  Require(!fs::is_other(profile, ignored), "{}: is a pipe or a device; a timeline needs a file", Printable(profile));
  RequireRoomForReport(profile);
  claim_ = PathClaim::Try(ListBeside(profile));
  Require(claim_ != nullptr, "{}: another scull exec is recording a profile there; give each its own path",
          Printable(profile));
  AtomicFile(ListBeside(profile)).Commit();
}

ProfileParts::~ProfileParts() { std::remove(ListBeside(profile_).c_str()); }

std::vector<std::string> ProfileParts::Collect() const {
  std::vector<std::string> parts = ListedParts(profile_);
  std::erase_if(parts, [](const std::string& part) { return !IsFile(part); });
  if (parts.empty()) return parts;
  // `scull report FILE*` would add them to this run.
  for (const fs::directory_entry& entry : fs::directory_iterator(fs::path(profile_).parent_path())) {
    if (IsPartOf(profile_, entry.path()) && std::ranges::count(parts, entry.path().string()) == 0)
      std::remove(entry.path().c_str());
  }
  return parts;
}

std::string TakeProfilePart(const std::string& profile) {
  // Under `mpirun scull exec` the path has the rank already, and under `scull exec -- mpirun` it gets it here.
  const std::string rank = PathOfThisRank(profile).substr(profile.size());
  std::string ending = profile.ends_with(rank) ? "" : rank;
  const std::string list = ListBeside(profile);
  if (!IsFile(list)) {  // This process has outlived the command.
    static int taken = 0;
    return fmt::format("{}{}.process{}-{}", profile, ending, getpid(), ++taken);
  }
  const FileLock lock(list);
  const std::vector<std::string> parts = ListedParts(profile);
  if (std::ranges::count(parts, profile + ending) > 0) ending = fmt::format("{}{}", kPartSuffix, parts.size() + 1);
  std::ofstream file(list, std::ios::app);
  file << ending << ".\n" << std::flush;
  Require(file.good(), "{}: cannot be written: {}", Printable(list), LastSystemError());
  return profile + ending;
}

}  // namespace scull::core
