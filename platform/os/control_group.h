// The limits that a container or a job scheduler sets through control groups, of version 2 or 1.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace scull::core {

// A process's group for one controller, and that group's ancestors.
class ControlGroups {
 public:
  // `membership` is the process's file /proc/PID/cgroup.
  explicit ControlGroups(const std::string& controller, const std::string& root = "/sys/fs/cgroup",
                         const std::string& membership = "/proc/self/cgroup");

  // These two are the tightest of all the groups. The quota is in whole CPUs.
  std::optional<int> CpuQuota() const;
  std::optional<int64_t> MemoryLimitBytes() const;

  struct Throttling {
    int64_t periods = 0;
    int64_t ns = 0;
  };
  // How much its quota has held up the group that was held up most, since that was made.
  Throttling CpuThrottling() const;

 private:
  std::vector<std::string> folders_;
};

}  // namespace scull::core
