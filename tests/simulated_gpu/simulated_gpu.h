// A GPU made of host threads, behind the seam to NVIDIA's libraries. It exposes missing waits, wrong transposes and
// wrong attribution. Its times mean nothing.
#pragma once

#include <array>
#include <chrono>
#include <memory>
#include <optional>
#include <set>

#include "api/backend.h"

namespace scull::core {

// What the device has been asked for.
struct SimulatedGpuCounts {
  std::array<int, 3> copies{};  // By CopyDirection.
  int replays = 0;
  int all_reduces = 0;
  int conv_plans = 0;
  int tf32_calls = 0;
  int open_ranges = 0;
  std::set<uint32_t> streams;
};

struct SimulatedGpuOptions {
  std::chrono::microseconds gemm_time{0};
  size_t memory_bytes = size_t{1} << 30;
  bool has_cupti = true;
  bool loses_records = false;  // Of each four, one is dropped and one has no times.
  std::shared_ptr<SimulatedGpuCounts> counts = std::make_shared<SimulatedGpuCounts>();
};

Backend SimulatedGpu(const SimulatedGpuOptions& options = {});

// GPU 0, or nothing, with the reason in `why_not`.
std::optional<Backend> RealGpu(std::string& why_not);

}  // namespace scull::core
