#pragma once

#include <memory>

#include "platform/cuda/cuda_api.h"

namespace scull::core {

// Throws if there is no driver or no GPU.
int CountNvidiaGpus();

// The real thing. Throws if there is no driver or no such GPU.
std::unique_ptr<CudaApi> OpenNvidiaGpu(int ordinal);

}  // namespace scull::core
