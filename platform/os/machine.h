#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace scull::core {

// How many threads can run at once: the affinity mask, capped by the control group's quota. A rank gets its share of
// both.
int AvailableCpus();

// The tightest CPU quota on `group` and its ancestors under `root`, in whole CPUs. Reads cgroup v2 and v1.
std::optional<int> CpuQuota(const std::string& root, const std::string& group);

// The same for a process, of which `groups` is the file /proc/PID/cgroup, if so many ranks share it.
std::optional<int> CpuQuotaOfRank(const std::string& root, const std::string& groups, int local_ranks);

uint64_t PhysicalMemoryBytes();
// The same, capped by the control group's limit.
uint64_t AvailableMemoryBytes();

std::string CpuModel();
std::string HostName();
// "" if it is not set.
std::string EnvironmentVariable(const char* name);

}  // namespace scull::core
