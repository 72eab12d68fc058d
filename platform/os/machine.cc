#include "platform/os/machine.h"

#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <thread>

#include "platform/collective/rank_cpus.h"
#include "platform/collective/ranks.h"
#include "platform/text.h"

namespace scull::core {
namespace {

constexpr const char* kGroupsRoot = "/sys/fs/cgroup";
constexpr const char* kOwnGroups = "/proc/self/cgroup";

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

std::string RestOfLine(const char* path, const std::string& marker) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (const size_t at = line.find(marker); at != std::string::npos) return line.substr(at + marker.size());
  }
  return "";
}

std::optional<int64_t> MemoryOfFolder(const std::string& folder) {
  int64_t bytes = 0;
  if (!(std::ifstream(folder + "/memory.max") >> bytes)) std::ifstream(folder + "/memory.limit_in_bytes") >> bytes;
  return bytes > 0 ? std::optional(bytes) : std::nullopt;
}

template <typename T>
std::optional<T> Tightest(const std::string& root, const std::string& group,
                          std::optional<T> (*read)(const std::string&)) {
  std::optional<T> tightest;
  for (std::string path = group;; path.resize(path.rfind('/'))) {
    if (const std::optional<T> quota = read(root + path)) tightest = std::min(*quota, tightest.value_or(*quota));
    if (path.find('/') == std::string::npos) return tightest;
  }
}

// Each line of `groups` is "NUMBER:CONTROLLERS:GROUP". Version 2 lists no controllers. Version 1 lists those that are
// mounted together, in any order, in a folder of that name or of the one controller's.
template <typename T>
std::optional<T> TightestOfProcess(const std::string& root, const std::string& groups, const std::string& controller,
                                   std::optional<T> (*read)(const std::string&)) {
  std::optional<T> tightest;
  std::ifstream file(groups);
  for (std::string line; std::getline(file, line);) {
    const size_t start = line.find(':') + 1;
    const size_t end = line.find(':', start);
    if (end == std::string::npos) continue;
    const std::string controllers = line.substr(start, end - start);
    if (!controllers.empty() && std::ranges::count(Split(controllers, ','), controller) == 0) continue;
    for (const std::string& folder : {controllers, controllers.empty() ? "" : controller}) {
      const std::optional<T> quota = Tightest(fmt::format("{}/{}", root, folder), line.substr(end + 1), read);
      if (quota) tightest = std::min(*quota, tightest.value_or(*quota));
    }
  }
  return tightest;
}

}  // namespace

std::optional<int> CpuQuota(const std::string& root, const std::string& group) {
  return Tightest(root, group, QuotaOfFolder);
}

std::optional<int> CpuQuotaOfRank(const std::string& root, const std::string& groups, int local_ranks) {
  const std::optional<int> quota = TightestOfProcess(root, groups, "cpu", QuotaOfFolder);
  return quota ? std::optional(std::max(*quota / local_ranks, 1)) : std::nullopt;
}

uint64_t AvailableMemoryBytes() {
  const auto physical = static_cast<int64_t>(PhysicalMemoryBytes());
  return std::min(physical, TightestOfProcess(kGroupsRoot, kOwnGroups, "memory", MemoryOfFolder).value_or(physical));
}

int AvailableCpus() {
  cpu_set_t mask;
  int cpus = sched_getaffinity(0, sizeof(mask), &mask) == 0 ? CPU_COUNT(&mask)
                                                            : static_cast<int>(std::thread::hardware_concurrency());
  const int local_ranks = CurrentLaunch() ? CurrentLaunch()->local_ranks : 1;
  cpus = std::min(cpus, CpuQuotaOfRank(kGroupsRoot, kOwnGroups, local_ranks).value_or(cpus));
  if (local_ranks > 1) cpus = std::min(cpus, CpusOfLocalRanks() / local_ranks);
  return std::max(cpus, 1);
}

uint64_t PhysicalMemoryBytes() {
  static const uint64_t kBytes = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  return kBytes;
}

std::string CpuModel() { return RestOfLine("/proc/cpuinfo", "model name\t: "); }

std::string HostName() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string EnvironmentVariable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): scull sets none.
  return value != nullptr ? value : "";
}

}  // namespace scull::core
