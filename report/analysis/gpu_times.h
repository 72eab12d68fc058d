// The device's activities by name, each with the ops that launched it, and the API calls.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "report/analysis/steps.h"

namespace scull::core {

struct GpuRow {
  std::string name;
  uint64_t calls = 0;
  uint64_t total_ns = 0;
  uint64_t min_ns = UINT64_MAX;
  uint64_t max_ns = 0;
  std::map<std::string, uint64_t> ns_by_op;  // "" stands for no op.

  // The longest first.
  std::vector<std::pair<std::string, uint64_t>> Ops() const;
};

class GpuTimes {
 public:
  void Add(const profiler::Timeline& timeline, const UnusualSteps& unusual);

  bool empty() const { return activities_.empty() && api_calls_.empty(); }
  // The longest first.
  std::vector<GpuRow> Activities() const;
  std::vector<GpuRow> ApiCalls() const;
  // The idle gaps, each named for what the thread that ended it spent most of it in, with the op that followed.
  std::vector<GpuRow> IdleCauses() const;
  // Summed over devices. Idle time lies between a device's activities, outside the steps that were not steady.
  double busy_ns() const { return busy_ns_; }
  double idle_ns() const { return idle_ns_; }
  double copy_ns() const { return copy_ns_; }
  // The time of kernels that exchange data with other ranks, and the part of it in which their device did nothing else.
  double exchange_ns() const { return exchange_ns_; }
  double exposed_exchange_ns() const { return exposed_exchange_ns_; }

  // The idle time that no other finding is about: within steps, but not in a data loader, a host fallback or an
  // exchange. Like the wall time, these and the exchanges are of one device, on average.
  struct Starved {
    double busy_ns = 0;
    double launching_ns = 0;  // In gaps that are short enough to be the cost of launching.
    // In longer gaps, by cause. Each cause's longest is left out, since it may have been a one-off.
    std::map<std::string, double> host_work_ns;
  };
  const Starved& starved() const { return starved_; }

 private:
  double busy_ns_ = 0;
  double idle_ns_ = 0;
  double copy_ns_ = 0;
  double exchange_ns_ = 0;
  double exposed_exchange_ns_ = 0;
  Starved starved_;
  std::map<std::string, GpuRow> activities_;
  std::map<std::string, GpuRow> api_calls_;
  std::map<std::string, GpuRow> idle_causes_;
};

// Demangled, and without its return type, template arguments and parameters.
std::string ReadableKernelName(const std::string& name);

}  // namespace scull::core
