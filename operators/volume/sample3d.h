// grid_sampler, for a volume.
#pragma once

#include "framework/op/op_context.h"

namespace scull::core::grid_sampler {

void InferVolume(ShapeContext& ctx);

// For float and double.
template <typename T>
void SampleVolume(const KernelContext& ctx);

}  // namespace scull::core::grid_sampler
