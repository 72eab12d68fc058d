#include "platform/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <thread>

#include "platform/collective/ranks.h"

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

}  // namespace

std::optional<int> CpuQuota(const std::string& root, const std::string& group) {
  return Tightest(root, group, QuotaOfFolder);
}

std::optional<int64_t> MemoryQuota(const std::string& root, const std::string& group) {
  return Tightest(root, group, MemoryOfFolder);
}

uint64_t AvailableMemoryBytes() {
  const auto physical = static_cast<int64_t>(PhysicalMemoryBytes());
  return std::min(
      {physical, MemoryQuota("/sys/fs/cgroup", RestOfLine("/proc/self/cgroup", "0::")).value_or(physical),
       MemoryQuota("/sys/fs/cgroup/memory", RestOfLine("/proc/self/cgroup", ":memory:")).value_or(physical)});
}

int AvailableCpus() {
  cpu_set_t mask;
  int cpus = sched_getaffinity(0, sizeof(mask), &mask) == 0 ? CPU_COUNT(&mask)
                                                            : static_cast<int>(std::thread::hardware_concurrency());
  cpus = std::min(cpus, CpuQuota("/sys/fs/cgroup", RestOfLine("/proc/self/cgroup", "0::")).value_or(cpus));
  cpus = std::min(cpus, CpuQuota("/sys/fs/cgroup/cpu", RestOfLine("/proc/self/cgroup", "cpuacct:")).value_or(cpus));
  if (const std::optional<RankLaunch>& launch = CurrentLaunch(); launch && launch->local_ranks > 1) {
    cpus = std::min(cpus, static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)) / launch->local_ranks);
  }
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
