#pragma once

// Marks a function that CUDA kernels call too.
#if defined(__CUDACC__)
#define SCULL_HOST_DEVICE __host__ __device__
#else
#define SCULL_HOST_DEVICE
#endif
