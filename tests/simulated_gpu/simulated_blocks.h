// Runs a kernel's blocks on the calling thread, with a fiber for each thread of a block. Blocks, warps and lanes take
// their turns in shuffled orders, and a warp runs as far ahead as it may, so a missing barrier gives a wrong result.
#pragma once

#include "platform/cuda/cuda_api.h"

namespace scull::core {

void RunBlocks(const KernelLaunch& launch, uint32_t seed);

}  // namespace scull::core
