#pragma once

#include "framework/op_registry.h"

namespace scull::core {

// Every op, with its CPU kernels.
OpRegistry BuiltinOps();

// One for each file of ops. Naming them makes the linker keep them, with no global constructors.
void AddActivationOps(OpRegistry& registry);
void AddAdamOp(OpRegistry& registry);
void AddBatchNormOp(OpRegistry& registry);
void AddConcatOp(OpRegistry& registry);
void AddConvOps(OpRegistry& registry);
void AddCrossEntropyOps(OpRegistry& registry);
void AddElementwiseOps(OpRegistry& registry);
void AddFillConstantOp(OpRegistry& registry);
void AddInterpolateOps(OpRegistry& registry);
void AddMatmulOps(OpRegistry& registry);
void AddMeanOps(OpRegistry& registry);
void AddPoolOp(OpRegistry& registry);
void AddRandomOps(OpRegistry& registry);
void AddReshapeOp(OpRegistry& registry);
void AddScaleOp(OpRegistry& registry);
void AddSgdOp(OpRegistry& registry);
void AddShapeOp(OpRegistry& registry);
void AddSliceOp(OpRegistry& registry);
void AddSoftmaxOp(OpRegistry& registry);
void AddTransferOps(OpRegistry& registry);

}  // namespace scull::core
