// Sums and maxima of terms that are worked out on the way. There are no atomics, so results repeat.
#pragma once

#include "operators/cuda/engines.h"
#include "platform/arithmetic.h"

namespace scull::core {

struct Stored {
  const float* data;

  SCULL_HOST_DEVICE float operator()(int64_t index) const { return data[index]; }
};

enum class Fold { kSum, kMax };

// [outer, summed, inner] to [outer, parts, inner]. A part takes every `parts`-th row, so that neighbouring threads
// read neighbouring memory.
template <typename Term>
struct FoldParts {
  Fold fold;
  int64_t summed;
  int64_t parts;
  int64_t inner;
  float scale;
  Term term;
  float* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t column = index / inner / parts * summed * inner + index % inner;
    float result = fold == Fold::kSum ? 0 : -INFINITY;
    for (int64_t row = index / inner % parts; row < summed; row += parts) {
      const float value = term(column + row * inner);
      result = fold == Fold::kSum ? result + value : fmaxf(result, value);
    }
    out[index] = result * scale;
  }
};

template <typename Term>
void FoldMiddleAxis(CudaDevice& gpu, Fold fold, const Reduction::Stage& shape, float scale, const Term& term,
                    float* out) {
  constexpr int64_t kPartLength = 64;
  const int64_t parts = std::max<int64_t>(CeilDiv(shape.summed, kPartLength), 1);
  const int64_t count = shape.outer * parts * shape.inner;
  if (parts == 1) return Launch(gpu, count, FoldParts<Term>{fold, shape.summed, 1, shape.inner, scale, term, out});
  const DeviceScratch<> partial(gpu, count);
  Launch(gpu, count, FoldParts<Term>{fold, shape.summed, parts, shape.inner, 1, term, partial.data()});
  FoldMiddleAxis(gpu, fold, {shape.outer, parts, shape.inner}, scale, Stored{partial.data()}, out);
}

// The term may read `out` only if nothing is summed.
template <typename Term>
void SumTerms(CudaDevice& gpu, const Reduction& reduction, float scale, const Term& term, float* out) {
  const Reduction::Stage stage = reduction.NextStage();
  if (!stage.rest) return FoldMiddleAxis(gpu, Fold::kSum, stage, scale, term, out);
  const DeviceScratch<> partial(gpu, stage.outer * stage.inner);
  FoldMiddleAxis(gpu, Fold::kSum, stage, 1, term, partial.data());
  SumTerms(gpu, {*stage.rest, reduction.first_is_summed}, scale, Stored{partial.data()}, out);
}

inline void ReduceSum(CudaDevice& gpu, const Reduction& reduction, float scale, const float* in, float* out) {
  const Reduction::Stage stage = reduction.NextStage();
  if (stage.summed == 1 && scale == 1) return gpu.Copy(out, in, stage.inner * sizeof(float));
  SumTerms(gpu, reduction, scale, Stored{in}, out);
}

}  // namespace scull::core
