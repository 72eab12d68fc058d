#include "operators/cuda/engines.h"
#include "platform/arithmetic.h"

namespace scull::core {
namespace {

constexpr int64_t kPartLength = 64;

// [outer, summed, inner] to [outer, parts, inner]. A part takes every `parts`-th row, so that neighbouring threads
// read neighbouring memory.
struct SumParts {
  int64_t summed;
  int64_t parts;
  int64_t inner;
  float scale;
  const float* in;
  float* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const float* column = in + index / inner / parts * summed * inner + index % inner;
    float sum = 0;
    for (int64_t row = index / inner % parts; row < summed; row += parts) sum += column[row * inner];
    out[index] = sum * scale;
  }
};

void SumMiddleAxis(CudaDevice& gpu, int64_t outer, int64_t summed, int64_t inner, float scale, const float* in,
                   float* out) {
  if (summed <= kPartLength) return Launch(gpu, outer * inner, SumParts{summed, 1, inner, scale, in, out});
  const int64_t parts = CeilDiv(summed, kPartLength);
  const Memory partial(outer * parts * inner * sizeof(float), gpu.allocator());
  Launch(gpu, outer * parts * inner, SumParts{summed, parts, inner, 1, in, partial.data<float>()});
  SumMiddleAxis(gpu, outer, parts, inner, scale, partial.data<float>(), out);
}

}  // namespace

void ReduceSum(CudaDevice& gpu, const Reduction& reduction, float scale, const float* in, float* out) {
  const Reduction::Stage stage = reduction.NextStage();
  if (stage.summed == 1 && scale == 1) return gpu.Copy(out, in, stage.inner * sizeof(float));
  if (!stage.rest) return SumMiddleAxis(gpu, stage.outer, stage.summed, stage.inner, scale, in, out);
  const Memory partial(stage.outer * stage.inner * sizeof(float), gpu.allocator());
  SumMiddleAxis(gpu, stage.outer, stage.summed, stage.inner, 1, in, partial.data<float>());
  ReduceSum(gpu, {*stage.rest, reduction.first_is_summed}, scale, partial.data<float>(), out);
}

}  // namespace scull::core
