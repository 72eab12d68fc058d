#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/engines.h"
#include "operators/sequence/sequence_pool.h"

namespace scull::core {
namespace {

using namespace sequence_pool;

struct PoolSequences {
  Params params;
  int64_t width;
  const int64_t* offsets;
  const float* in;
  float* out;
  int32_t* where;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t begin = offsets[index / width];
    const int64_t end = offsets[index / width + 1];
    const float* column = in + index % width;
    int64_t best = -1;
    if (begin == end) {
      out[index] = params.pad_value;
    } else if (params.pool == Pool::kMax) {
      best = begin;
      for (int64_t row = begin + 1; row < end; ++row) best = column[row * width] > column[best * width] ? row : best;
      out[index] = column[best * width];
    } else {
      const WeightedRows rows(params.pool, begin, end);
      float sum = 0;
      for (int64_t row = rows.first; row < rows.first + rows.count; ++row) sum += column[row * width];
      out[index] = sum / static_cast<float>(rows.divisor);
    }
    if (where != nullptr) where[index] = static_cast<int32_t>(best);
  }
};

void SequencePoolGpu(const KernelContext& ctx) {
  const TensorType& x = ctx.InputType(kX);
  const DeviceScratch<int64_t> offsets(GpuOf(ctx), x.lod.innermost());
  Launch(GpuOf(ctx), ctx.OutputShape(kOut).numel(),
         PoolSequences{ctx.params<Params>(), x.shape.Product(1, x.shape.rank()), offsets.data(), ctx.Input(kX),
                       ctx.Output(kOut), ctx.Output<int32_t>(kMaxIndex)});
}

}  // namespace

void AddSequencePoolKernel(OpRegistry& registry) {
  AddGpuKernel(registry, {"sequence_pool"}, {.run = SequencePoolGpu});
}

}  // namespace scull::core
