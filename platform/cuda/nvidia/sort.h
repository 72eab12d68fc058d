#pragma once

#include <cuda_runtime_api.h>

#include "platform/cuda/cuda_api.h"

namespace scull::core {

// As CUB has it: without a workspace, this only sets the size that one needs.
cudaError_t RadixSort(const PairSort& sort, void* workspace, size_t& workspace_bytes, cudaStream_t stream);

}  // namespace scull::core
