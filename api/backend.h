// Where programs run, and the ops with their kernels for that place.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "framework/op/op_registry.h"

namespace scull::core {

inline constexpr std::string_view kCpuFlag = "--device=cpu";

struct Backend {
  const OpRegistry* registry;
  std::shared_ptr<Device> device;  // Null for the CPU.
};

// The GPU's number for "gpu" or "gpu:N", and nothing for "cpu".
std::optional<int> ParseDevice(std::string_view text);

Backend CpuBackend();
// Loads the CUDA plug-in on first use. The error says what stands in the way.
// An error suggests `the_cpu`, which is how the caller's users ask for that.
Backend GpuBackend(int ordinal, std::string_view the_cpu = kCpuFlag);
int CountGpus();

}  // namespace scull::core
