#pragma once

#include "platform/cuda/cuda_api.h"

// These load the library on first use, and throw if it is missing.
namespace scull::core::nccl {

std::string NewId();
// For the GPU that is current.
std::unique_ptr<GpuCommunicator> Open(const std::string& id, int index, int size);

}  // namespace scull::core::nccl
