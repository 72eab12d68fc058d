#pragma once

#include <cstdint>
#include <string>

namespace scull::core {

// How many threads can run at once: the affinity mask, capped by the control group's quota. A rank gets its share of
// both.
int AvailableCpus();

uint64_t PhysicalMemoryBytes();
// The same, capped by the control group's limit.
uint64_t AvailableMemoryBytes();

// Of a core's second-level cache, or 0 if the system does not say.
int64_t OwnCacheBytes();
std::string CpuModel();
bool HasArmDotProducts();
std::string HostName();
// "" if it is not set.
std::string EnvironmentVariable(const char* name);

}  // namespace scull::core
