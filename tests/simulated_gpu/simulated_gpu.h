// A GPU made of host threads, behind the seam to NVIDIA's libraries. It exposes missing waits, wrong transposes and
// wrong attribution. Its times mean nothing.
#pragma once

#include <chrono>
#include <optional>

#include "api/backend.h"

namespace scull::core {

struct SimulatedGpuOptions {
  std::chrono::microseconds gemm_time{0};
  size_t memory_bytes = size_t{1} << 30;
  bool has_cupti = true;
};

Backend SimulatedGpu(const SimulatedGpuOptions& options = {});

// GPU 0, or nothing, with the reason in `why_not`.
std::optional<Backend> RealGpu(std::string& why_not);

}  // namespace scull::core
