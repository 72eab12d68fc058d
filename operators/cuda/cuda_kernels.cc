#include "operators/cuda/cuda_kernels.h"

namespace scull::core {

void AddCudaKernels(OpRegistry& registry) {
  AddActivationKernels(registry);
  AddAdamKernel(registry);
  AddCrossEntropyKernels(registry);
  AddElementwiseKernels(registry);
  AddFillConstantKernel(registry);
  AddMatmulKernels(registry);
  AddMeanKernels(registry);
  AddSgdKernel(registry);
  AddTransferKernels(registry);
}

}  // namespace scull::core
