// All that the core knows of the CUDA plug-in. The two are built together.
#pragma once

#include <memory>

#include "framework/op/op_registry.h"

namespace scull::core {

struct GpuPlugin {
  void (*add_kernels)(OpRegistry& registry);
  // These throw if there is no such GPU or no driver.
  int (*count_devices)();
  std::shared_ptr<Device> (*open_device)(int ordinal);
};

// A C function of no arguments that returns a `const GpuPlugin*`.
inline constexpr const char* kGpuPluginEntry = "ScullGpuPlugin";

}  // namespace scull::core
