// What cuBLAS, CUB and cuDNN compute, written from their documentation.
#pragma once

#include "platform/cuda/cuda_api.h"

namespace scull::core {

void ColumnMajorGemm(const GemmProblem& problem, const GemmOperands& operands);
void StableSort(const PairSort& sort);

// The elements of X, W and Y.
std::array<int64_t, 3> ConvElements(const ConvProblem& problem);
void CrossCorrelate(const ConvProblem& problem, const ConvTensors& tensors);

}  // namespace scull::core
