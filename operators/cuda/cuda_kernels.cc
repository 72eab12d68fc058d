#include "operators/cuda/cuda_kernels.h"

namespace scull::core {

void AddCudaKernels(OpRegistry& registry) {
  AddAdamKernel(registry);
  AddAffineGridKernels(registry);
  AddAllReduceKernels(registry);
  AddConvKernels(registry);
  AddCrossEntropyKernels(registry);
  AddDescentKernels(registry);
  AddElementwiseKernels(registry);
  AddEmbeddingKernels(registry);
  AddFillKernels(registry);
  AddGridSamplerKernels(registry);
  AddInterpolateKernels(registry);
  AddLogLossKernels(registry);
  AddLstmAndGruKernels(registry);
  AddMatmulKernels(registry);
  AddMoveKernels(registry);
  AddNormalizationKernels(registry);
  AddPoolKernels(registry);
  AddRampKernels(registry);
  AddRankingKernels(registry);
  AddReduceKernels(registry);
  AddRnnKernel(registry);
  AddSequencePoolKernel(registry);
  AddSoftmaxKernels(registry);
  AddTransferKernels(registry);
  AddUnaryKernels(registry);
}

}  // namespace scull::core
