#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace scull::core {

// How many threads can run at once: the affinity mask, capped by the control group's quota, and under mpirun by this
// rank's share of the machine.
int AvailableCpus();

// The tightest CPU quota on `group` and its ancestors under `root`, in whole CPUs. Reads cgroup v2 and v1.
std::optional<int> CpuQuota(const std::string& root, const std::string& group);

uint64_t PhysicalMemoryBytes();
// The same, capped by the control group's limit.
uint64_t AvailableMemoryBytes();
// The tightest on `group` and its ancestors under `root`.
std::optional<int64_t> MemoryQuota(const std::string& root, const std::string& group);

std::string CpuModel();
std::string HostName();
// "" if it is not set.
std::string EnvironmentVariable(const char* name);

}  // namespace scull::core
