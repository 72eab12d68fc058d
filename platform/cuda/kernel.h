// A CUDA kernel here is a struct with a call operator. The .cu files also compile as plain C++, and the simulated
// device of the tests then runs those same bodies on the host.
#pragma once

#include <type_traits>

#include "platform/arithmetic.h"
#include "platform/cuda/cuda_device.h"

namespace scull::core {
namespace detail {

#if defined(__CUDACC__)
// Told that two blocks at a time will do, ptxas no longer spills a few registers in order to fit one more.
template <typename Body>
__global__ void __launch_bounds__(kBlockThreads, 2) Kernel(const __grid_constant__ Body body) {
  extern __shared__ float4 shared[];
  body(ThreadBlock{blockIdx.x, static_cast<int>(threadIdx.x), shared, nullptr});
}
#endif

template <typename Body>
void Launch(CudaDevice& gpu, int64_t blocks, size_t shared_bytes, bool cooperates, const Body& body) {
  static_assert(std::is_trivially_copyable_v<Body> && sizeof(Body) <= KernelLaunch::kMostBodyBytes);
  KernelLaunch launch{nullptr, nullptr, &body, sizeof(body), blocks, shared_bytes, cooperates};
#if defined(__CUDACC__)
  launch.device_function = reinterpret_cast<const void*>(&Kernel<Body>);
#else
  launch.call_on_host = [](const void* copy, const ThreadBlock& block) { (*static_cast<const Body*>(copy))(block); };
#endif
  gpu.Launch(launch);
}

template <typename Body>
struct EachIndex {
  int64_t count;
  Body body;

  SCULL_HOST_DEVICE void operator()(const ThreadBlock& block) const {
    const int64_t index = int64_t{block.index} * kBlockThreads + block.thread;
    if (index < count) body(index);
  }
};

}  // namespace detail

// Calls body(block) on every thread of each block.
template <typename Body>
void LaunchBlocks(CudaDevice& gpu, int64_t blocks, size_t shared_bytes, const Body& body) {
  detail::Launch(gpu, blocks, shared_bytes, /*cooperates=*/true, body);
}

// The same, for threads that never wait for each other.
template <typename Body>
void LaunchIndependentBlocks(CudaDevice& gpu, int64_t blocks, const Body& body) {
  detail::Launch(gpu, blocks, 0, /*cooperates=*/false, body);
}

// Calls body(index) for each index below `count`, in any order.
template <typename Body>
void Launch(CudaDevice& gpu, int64_t count, const Body& body) {
  LaunchIndependentBlocks(gpu, CeilDiv(count, kBlockThreads), detail::EachIndex<Body>{count, body});
}

// Of one launch that serves several pieces of work, each with a `first_block` in rising order: the block's piece.
template <typename Piece>
SCULL_HOST_DEVICE const Piece& PieceOf(const ThreadBlock& block, const Piece* pieces, int count) {
  int first = 0;
  while (count > 1) {
    const int half = count / 2;
    if (pieces[first + half].first_block <= block.index) first += half;
    count -= half;
  }
  return pieces[first];
}

}  // namespace scull::core
