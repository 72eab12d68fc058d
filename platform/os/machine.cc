#include "platform/os/machine.h"

#include <sched.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <thread>

#include "platform/collective/rank_cpus.h"
#include "platform/collective/ranks.h"
#include "platform/os/control_group.h"

namespace scull::core {
namespace {

std::string RestOfLine(const char* path, const std::string& marker) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (const size_t at = line.find(marker); at != std::string::npos) return line.substr(at + marker.size());
  }
  return "";
}

}  // namespace

uint64_t AvailableMemoryBytes() {
  const auto physical = static_cast<int64_t>(PhysicalMemoryBytes());
  return std::min(physical, ControlGroups("memory").MemoryLimitBytes().value_or(physical));
}

int AvailableCpus() {
  cpu_set_t mask;
  int cpus = sched_getaffinity(0, sizeof(mask), &mask) == 0 ? CPU_COUNT(&mask)
                                                            : static_cast<int>(std::thread::hardware_concurrency());
  const int local_ranks = CurrentLaunch() ? CurrentLaunch()->local_ranks : 1;
  if (const std::optional<int> quota = ControlGroups("cpu").CpuQuota()) cpus = std::min(cpus, *quota / local_ranks);
  if (local_ranks > 1) cpus = std::min(cpus, CpusOfLocalRanks() / local_ranks);
  return std::max(cpus, 1);
}

uint64_t PhysicalMemoryBytes() {
  static const uint64_t kBytes = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  return kBytes;
}

int64_t OwnCacheBytes() { return std::max<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 0); }

std::string CpuModel() {
  const auto field = [](const char* marker) { return RestOfLine("/proc/cpuinfo", marker); };
  // Linux gives Arm's cores no name, only their maker's number and their own.
  const std::string part = field("CPU part\t: ");
  return part.empty() ? field("model name\t: ") : "Arm part " + part + " of maker " + field("CPU implementer\t: ");
}

bool HasArmDotProducts() {
#if defined(__aarch64__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}

std::string HostName() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string EnvironmentVariable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace scull::core
