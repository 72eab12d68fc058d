#pragma once

#include "operators/cuda/epilogue.h"

namespace scull::core {

// out[m, n] = a[m, k] * b[k, n], row-major, where either may be stored as its transpose.
struct DeviceGemm {
  int64_t m;
  int64_t n;
  int64_t k;
  const float* a;
  bool a_transposed;
  const float* b;
  bool b_transposed;
  float alpha = 1;
  int64_t batch = 1;
  int64_t a_stride = 0;
  int64_t b_stride = 0;
};

// The epilogue's channels are the product's columns.
void Multiply(CudaDevice& gpu, DeviceGemm product, float* out, const Epilogue& epilogue = {});

}  // namespace scull::core
