#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/launch.h"
#include "operators/sequence/sequence_pool.h"

namespace scull::core {
namespace sequence_pool {
namespace {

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
      for (int64_t row = begin + 1; row < end; ++row)
        best = Beats(column[row * width], column[best * width]) ? row : best;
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

struct SpreadOverSequences {
  Pool pool;
  int64_t width;
  const int64_t* offsets;
  const float* gradient;
  const int32_t* where;
  float* out;
  Complaint bad_row;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t begin = offsets[index / width];
    const int64_t end = offsets[index / width + 1];
    if (begin == end) return;
    const WeightedRows rows =
        pool == Pool::kMax ? WeightedRows(Pool::kFirst, where[index], end) : WeightedRows(pool, begin, end);
    if (rows.first < begin || rows.first >= end) bad_row.Raise(rows.first, index / width, 0);
    const float share = gradient[index] / static_cast<float>(rows.divisor);
    float* column = out + index % width;
    for (int64_t row = begin; row < end; ++row)
      column[row * width] = row >= rows.first && row < rows.first + rows.count ? share : 0;
  }
};

void SequencePoolGpu(const KernelContext& ctx) {
  const TensorType& x = ctx.InputType(kX);
  const DeviceScratch<int64_t> offsets(GpuOf(ctx), x.lod.innermost());
  Launch(GpuOf(ctx), ctx.OutputShape(kOut).numel(),
         PoolSequences{ctx.params<Params>(), x.shape.Product(1, x.shape.rank()), offsets.data(), ctx.Input(kX),
                       ctx.Output(kOut), ctx.Output<int32_t>(kMaxIndex)});
}

void SequencePoolGradientGpu(const KernelContext& ctx) {
  constexpr const char* kBadRow =
      "in a sequence_pool_grad, MaxIndex names row {}, which is outside sequence {}; it must come from sequence_pool";
  const TensorType& x = ctx.InputType(kX);
  const DeviceScratch<int64_t> offsets(GpuOf(ctx), x.lod.innermost());
  Launch(GpuOf(ctx), ctx.InputShape(kOutGrad).numel(),
         SpreadOverSequences{ctx.params<Params>().pool, x.shape.Product(1, x.shape.rank()), offsets.data(),
                             ctx.Input(kOutGrad), ctx.Input<int32_t>(kSavedMaxIndex), ctx.Output(0),
                             GpuOf(ctx).ComplaintOf(kBadRow)});
}

}  // namespace
}  // namespace sequence_pool

void AddSequencePoolKernels(OpRegistry& registry) {
  using namespace sequence_pool;
  AddGpuKernel(registry, {"sequence_pool"}, {.run = SequencePoolGpu});
  AddGpuKernel(registry, {"sequence_pool_grad"}, {.run = SequencePoolGradientGpu});
}

}  // namespace scull::core
