// A convolution that is not transposed, and its two gradients. Images and filters are channels-last.
#pragma once

#include "operators/cpu/conv/convolution.h"
#include "operators/cuda/epilogue.h"

namespace scull::core {

void Correlate(CudaDevice& gpu, const ConvGeometry& conv, const float* x, const float* w, const Epilogue& epilogue,
               float* y);
// Also a transposed convolution, for which the epilogue is there.
void CorrelateBack(CudaDevice& gpu, const ConvGeometry& conv, const float* y, const float* w, const Epilogue& epilogue,
                   float* x);
void CorrelateIntoFilter(CudaDevice& gpu, const ConvGeometry& conv, const float* x, const float* y, float* w);

}  // namespace scull::core
