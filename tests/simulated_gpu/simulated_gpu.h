// A GPU made of host threads, behind the seam to NVIDIA's libraries. It exposes missing waits, wrong transposes and
// wrong attribution. Its times mean nothing.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <memory>
#include <optional>
#include <set>

#include "api/backend.h"

namespace scull::core {

// What the device has been asked for.
struct SimulatedGpuCounts {
  std::array<int, 2> copies{};  // By CopyDirection.
  int launches = 0;             // Of kernels and libraries, whether run or captured.
  int captures = 0;
  int replays = 0;
  int all_reduces = 0;
  int conv_plans = 0;
  std::array<int, 3> products{};  // By Precision.
  int open_ranges = 0;
  std::set<uint32_t> streams;
};

struct SimulatedGpuOptions {
  std::chrono::microseconds gemm_time{0};
  size_t memory_bytes = size_t{1} << 30;
  int64_t most_conv_elements = INT32_MAX;
  std::chrono::milliseconds longest_sum = std::chrono::minutes(1);
  bool has_cupti = true;
  bool loses_records = false;  // Of each four, one is dropped and one has no times.
  std::shared_ptr<SimulatedGpuCounts> counts = std::make_shared<SimulatedGpuCounts>();
};

Backend SimulatedGpu(const SimulatedGpuOptions& options = {});

// GPU 0, or nothing, with the reason in `why_not`.
std::optional<Backend> RealGpu(std::string& why_not);

// For tests that run once on the simulated GPU, and once on a real one if there is any.
class OnEitherGpu : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;

  Backend gpu_{};
};

#define SCULL_ON_EITHER_GPU(Suite)                                           \
  INSTANTIATE_TEST_SUITE_P(Gpu, Suite, testing::Values("Simulated", "Real"), \
                           [](const auto& info) { return info.param; })

}  // namespace scull::core
