#pragma once

#include "framework/op/op_registry.h"

namespace scull::core {

// Adds every GPU kernel to the ops of BuiltinOps().
void AddCudaKernels(OpRegistry& registry);

// One for each .cu file of ops.
void AddAdamKernels(OpRegistry& registry);
void AddAffineGridKernels(OpRegistry& registry);
void AddAllReduceKernels(OpRegistry& registry);
void AddBatchNormKernels(OpRegistry& registry);
void AddConvKernels(OpRegistry& registry);
void AddCrossEntropyKernels(OpRegistry& registry);
void AddDescentKernels(OpRegistry& registry);
void AddDropoutKernels(OpRegistry& registry);
void AddElementwiseKernels(OpRegistry& registry);
void AddEmbeddingKernels(OpRegistry& registry);
void AddFillKernels(OpRegistry& registry);
void AddGatherKernels(OpRegistry& registry);
void AddGridSamplerKernels(OpRegistry& registry);
void AddInterpolateKernels(OpRegistry& registry);
void AddLayerNormKernels(OpRegistry& registry);
void AddLogLossKernels(OpRegistry& registry);
void AddLstmAndGruKernels(OpRegistry& registry);
void AddMaskKernels(OpRegistry& registry);
void AddMatmulKernels(OpRegistry& registry);
void AddMoveKernels(OpRegistry& registry);
void AddPoolKernels(OpRegistry& registry);
void AddClampKernels(OpRegistry& registry);
void AddRankingKernels(OpRegistry& registry);
void AddReduceKernels(OpRegistry& registry);
void AddRnnKernels(OpRegistry& registry);
void AddSequencePoolKernels(OpRegistry& registry);
void AddSoftmaxKernels(OpRegistry& registry);
void AddTransferKernels(OpRegistry& registry);
void AddUnaryKernels(OpRegistry& registry);

}  // namespace scull::core
