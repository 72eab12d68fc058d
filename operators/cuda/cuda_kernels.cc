#include "operators/cuda/cuda_kernels.h"

namespace scull::core {

void AddCudaKernels(OpRegistry& registry) {
  AddAdamKernels(registry);
  AddAffineGridKernels(registry);
  AddAllReduceKernels(registry);
  AddBatchNormKernels(registry);
  AddConvKernels(registry);
  AddCrossEntropyKernels(registry);
  AddDescentKernels(registry);
  AddDropoutKernels(registry);
  AddElementwiseKernels(registry);
  AddEmbeddingKernels(registry);
  AddFillKernels(registry);
  AddGatherKernels(registry);
  AddGridSamplerKernels(registry);
  AddInterpolateKernels(registry);
  AddLayerNormKernels(registry);
  AddLogLossKernels(registry);
  AddLstmAndGruKernels(registry);
  AddMaskKernels(registry);
  AddMatmulKernels(registry);
  AddMoveKernels(registry);
  AddPoolKernels(registry);
  AddClampKernels(registry);
  AddRankingKernels(registry);
  AddReduceKernels(registry);
  AddRnnKernels(registry);
  AddSequencePoolKernels(registry);
  AddSoftmaxKernels(registry);
  AddTransferKernels(registry);
  AddUnaryKernels(registry);
}

}  // namespace scull::core
