#pragma once

#include "framework/op_registry.h"

namespace scull::core {

// Adds every GPU kernel to the ops of BuiltinOps().
void AddCudaKernels(OpRegistry& registry);

// One for each .cu file of ops.
void AddActivationKernels(OpRegistry& registry);
void AddAdamKernel(OpRegistry& registry);
void AddCrossEntropyKernels(OpRegistry& registry);
void AddElementwiseKernels(OpRegistry& registry);
void AddFillConstantKernel(OpRegistry& registry);
void AddMatmulKernels(OpRegistry& registry);
void AddMeanKernels(OpRegistry& registry);
void AddSgdKernel(OpRegistry& registry);
void AddTransferKernels(OpRegistry& registry);

}  // namespace scull::core
