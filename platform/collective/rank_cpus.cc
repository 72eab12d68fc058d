#include "platform/collective/rank_cpus.h"

#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <set>
#include <sstream>

#include "platform/collective/ranks.h"
#include "platform/os/machine.h"

namespace scull::core {
namespace {

std::string FirstLine(const std::string& path) {
  std::ifstream file(path);
  std::string line;
  std::getline(file, line);
  return line;
}

// Empty if it cannot be found.
cpu_set_t CpusOf(pid_t process) {
  cpu_set_t cpus;
  if (sched_getaffinity(process, sizeof(cpus), &cpus) != 0) CPU_ZERO(&cpus);
  return cpus;
}

// A rank leads a process group, even if it is a script that in turn starts this process.
std::optional<cpu_set_t> CpusOfLauncher() {
  const std::string status = FirstLine(fmt::format("/proc/{}/stat", getpgrp()));
  char state = 0;
  pid_t launcher = 0;
  std::istringstream(status.substr(status.rfind(')') + 1)) >> state >> launcher;
  if (launcher <= 0) return std::nullopt;
  const cpu_set_t own = CpusOf(0);
  const cpu_set_t all = CpusOf(launcher);
  cpu_set_t both;
  CPU_AND(&both, &own, &all);
  return CPU_EQUAL(&both, &own) ? std::optional(all) : std::nullopt;
}

bool IsOneCore(const cpu_set_t& cpus) {
  std::set<std::string> cores;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &cpus)) continue;
    const std::string core = FirstLine(fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu));
    cores.insert(core.empty() ? std::to_string(cpu) : core);
  }
  return cores.size() == 1;
}

bool WasBindingAskedFor() {
  constexpr std::array kChoices = {
      "OMPI_MCA_hwloc_base_binding_policy", "OMPI_MCA_hwloc_base_bind_to_core", "OMPI_MCA_hwloc_base_cpu_set",
      "OMPI_MCA_hwloc_base_cpu_list",       "OMPI_MCA_hwloc_base_slot_list",    "OMPI_MCA_rmaps_base_cpus_per_proc",
      "OMPI_MCA_rmaps_base_cpus_per_rank",  "OMPI_MCA_rmaps_rank_file_path",    "OMPI_MCA_orte_rankfile"};
  return std::ranges::any_of(kChoices, [](const char* name) { return !EnvironmentVariable(name).empty(); }) ||
         strcasestr(EnvironmentVariable("OMPI_MCA_rmaps_base_mapping_policy").c_str(), "pe=") != nullptr;
}

bool UndoDefaultBinding() {
  if (EnvironmentVariable("OMPI_MCA_orte_bound_at_launch").empty() || !CurrentLaunch() || CurrentLaunch()->ranks > 2 ||
      WasBindingAskedFor()) {
    return false;
  }
  const cpu_set_t own = CpusOf(0);
  const cpu_set_t given = CpusOf(getpgrp());
  const std::optional<cpu_set_t> all = CpusOfLauncher();
  return all && CPU_EQUAL(&own, &given) && IsOneCore(own) && sched_setaffinity(0, sizeof(*all), &*all) == 0;
}

[[maybe_unused]] const bool kWasUnbound = UndoDefaultBinding();

}  // namespace

int CpusOfLocalRanks() {
  const std::optional<cpu_set_t> all = CpusOfLauncher();
  return all ? CPU_COUNT(&*all) : static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
}

}  // namespace scull::core
