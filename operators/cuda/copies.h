// Filling and rearranging memory, whatever its type.
#pragma once

#include "operators/cpu/strided_copy.h"
#include "operators/cuda/launch.h"

namespace scull::core {

// Calls `visit` with the widest word that divides `bytes`.
template <typename Visit>
void VisitWord(uint64_t bytes, const Visit& visit) {
  if (bytes % sizeof(WideWord) == 0) return visit(WideWord{});
  if (bytes % sizeof(uint64_t) == 0) return visit(uint64_t{});
  return bytes % sizeof(uint32_t) == 0 ? visit(uint32_t{}) : visit(uint8_t{});
}

// `bits` has one element in its first bytes.
void Fill(CudaDevice& gpu, int64_t count, size_t element_bytes, uint64_t bits, void* out);
inline void Clear(CudaDevice& gpu, int64_t count, float* out) { Fill(gpu, count, sizeof(float), 0, out); }

struct PlannedCopy {
  const CopyPlan& plan;
  const void* from;
  void* to;
};

// No two may write the same element.
void MoveAll(CudaDevice& gpu, std::span<const PlannedCopy> copies);
void Move(CudaDevice& gpu, const CopyPlan& plan, const void* from, void* to);
// Between two layouts of one shape.
void Move(CudaDevice& gpu, const TensorType& from_type, const void* from, const TensorType& to_type, void* to);

}  // namespace scull::core
