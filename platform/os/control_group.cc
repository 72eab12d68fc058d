#include "platform/os/control_group.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "platform/text.h"

namespace scull::core {
namespace {

std::optional<int> QuotaOfFolder(const std::string& folder) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  // Rounds down: a spinning worker would spend the fraction and get the whole group throttled.
  return static_cast<int>(std::max<int64_t>(1, quota / period));
}

std::optional<int64_t> MemoryOfFolder(const std::string& folder) {
  int64_t bytes = 0;
  if (!(std::ifstream(folder + "/memory.max") >> bytes)) std::ifstream(folder + "/memory.limit_in_bytes") >> bytes;
  return bytes > 0 ? std::optional(bytes) : std::nullopt;
}

template <typename T>
std::optional<T> Tightest(const std::vector<std::string>& folders, std::optional<T> (*read)(const std::string&)) {
  std::optional<T> tightest;
  for (const std::string& folder : folders) {
    if (const std::optional<T> limit = read(folder)) tightest = std::min(*limit, tightest.value_or(*limit));
  }
  return tightest;
}

}  // namespace

// Each line of `membership` is "NUMBER:CONTROLLERS:GROUP". Version 2 lists no controllers. Version 1 lists those that
// are mounted together, in any order, in a folder of that name or of the one controller's.
ControlGroups::ControlGroups(const std::string& controller, const std::string& root, const std::string& membership) {
  std::ifstream file(membership);
  for (std::string line; std::getline(file, line);) {
    const size_t start = line.find(':') + 1;
    const size_t end = line.find(':', start);
    if (end == std::string::npos) continue;
    const std::string controllers = line.substr(start, end - start);
    if (!controllers.empty() && std::ranges::count(Split(controllers, ','), controller) == 0) continue;
    for (const std::string& mount : {controllers, controllers.empty() ? "" : controller}) {
      for (std::string group = line.substr(end + 1);; group.resize(group.rfind('/'))) {
        std::string folder = fmt::format("{}/{}{}", root, mount, group);
        std::error_code ignored;
        if (std::ranges::count(folders_, folder) == 0 && std::filesystem::is_directory(folder, ignored))
          folders_.push_back(std::move(folder));
        if (group.find('/') == std::string::npos) break;
      }
    }
  }
}

std::optional<int> ControlGroups::CpuQuota() const { return Tightest(folders_, QuotaOfFolder); }

std::optional<int64_t> ControlGroups::MemoryLimitBytes() const { return Tightest(folders_, MemoryOfFolder); }

ControlGroups::Throttling ControlGroups::CpuThrottling() const {
  Throttling most;
  for (const std::string& folder : folders_) {
    std::ifstream file(folder + "/cpu.stat");
    Throttling own;
    std::string key;
    for (int64_t value = 0; file >> key >> value;) {
      if (key == "nr_throttled") own.periods = value;
      if (key == "throttled_usec") own.ns = value * 1000;
      if (key == "throttled_time") own.ns = value;
    }
    if (own.ns > most.ns) most = own;
  }
  return most;
}

}  // namespace scull::core
