#include "operators/cpu/lines.h"
#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/reductions.h"
#include "operators/math/accuracy.h"
#include "operators/math/ranking.h"

namespace scull::core {
namespace {

using namespace ranking;

// The selection below takes k passes over a line.
constexpr int64_t kLargestK = 32;

struct FindBest {
  Lines lines;
  bool largest;
  bool is_wide;
  const float* in;
  void* out;

  SCULL_HOST_DEVICE void operator()(int64_t line) const {
    const Line<const float> x = lines.Of(in, line);
    int64_t best = 0;
    for (int64_t i = 1; i < lines.length; ++i) best = (largest ? x[i] > x[best] : x[i] < x[best]) ? i : best;
    if (is_wide) {
      static_cast<int64_t*>(out)[line] = best;
    } else {
      static_cast<int32_t*>(out)[line] = static_cast<int32_t>(best);
    }
  }
};

struct SelectFirst {
  Lines lines;
  Lines kept;
  bool descending;
  const float* in;
  float* out;
  int64_t* indices;

  // NaN is above all, and of equals the first goes first.
  SCULL_HOST_DEVICE bool Precedes(const Line<const float>& x, int64_t a, int64_t b) const {
    if (x[a] == x[b] || (std::isnan(x[a]) && std::isnan(x[b]))) return a < b;
    return (x[a] > x[b] || std::isnan(x[a])) == descending;
  }
  SCULL_HOST_DEVICE void operator()(int64_t line) const {
    const Line<const float> x = lines.Of(in, line);
    for (int64_t rank = 0, last = -1; rank < kept.length; ++rank) {
      int64_t best = -1;
      for (int64_t i = 0; i < lines.length; ++i) {
        if ((last < 0 || Precedes(x, last, i)) && (best < 0 || Precedes(x, i, best))) best = i;
      }
      kept.Of(out, line)[rank] = x[last = best];
      if (indices != nullptr) kept.Of(indices, line)[rank] = best;
    }
  }
};

struct CountCorrect {
  int64_t total;
  int64_t guesses;
  const int64_t* indices;
  const int64_t* labels;
  float* accuracy;
  int32_t* correct_out;
  int32_t* total_out;

  SCULL_HOST_DEVICE void operator()(int64_t /*index*/) const {
    int32_t correct = 0;
    for (int64_t sample = 0; sample < total; ++sample) {
      bool is_found = false;
      for (int64_t i = 0; i < guesses; ++i) is_found |= indices[sample * guesses + i] == labels[sample];
      correct += is_found ? 1 : 0;
    }
    *accuracy = static_cast<float>(correct) / static_cast<float>(std::max<int64_t>(total, 1));
    if (correct_out != nullptr) *correct_out = correct;
    if (total_out != nullptr) *total_out = static_cast<int32_t>(total);
  }
};

void ArgGpu(const KernelContext& ctx) {
  const auto& params = ctx.params<ArgParams>();
  const auto& lines = ctx.plan<Lines>();
  Launch(GpuOf(ctx), lines.count,
         FindBest{lines, params.largest, params.dtype == DataType::kInt64, ctx.Input(0), ctx.Output<void>(0)});
}

void TopKGpu(const KernelContext& ctx) {
  const auto& params = ctx.params<SortParams>();
  const auto& lines = ctx.plan<Lines>();
  Launch(GpuOf(ctx), lines.count,
         SelectFirst{lines,
                     {lines.count, params.k.value_or(lines.length), lines.stride},
                     params.descending,
                     ctx.Input(0),
                     ctx.Output(kOut),
                     ctx.Output<int64_t>(kIndices)});
}

bool HasSmallK(const OpContext& ctx) { return ctx.params<SortParams>().k <= kLargestK; }

void AccuracyGpu(const KernelContext& ctx) {
  const Shape& guesses = ctx.InputShape(accuracy::kIndices);
  Launch(GpuOf(ctx), 1,
         CountCorrect{guesses[0], guesses[1], ctx.Input<int64_t>(accuracy::kIndices),
                      ctx.Input<int64_t>(accuracy::kLabel), ctx.Output(accuracy::kAccuracy),
                      ctx.Output<int32_t>(accuracy::kCorrect), ctx.Output<int32_t>(accuracy::kTotal)});
}

}  // namespace

void AddRankingKernels(OpRegistry& registry) {
  AddGpuKernel(registry, {"arg_max", "arg_min"}, {.run = ArgGpu});
  AddGpuKernel(registry, {"top_k", "top_k_v2"}, {.run = TopKGpu, .accepts = HasSmallK});
  AddGpuKernel(registry, {"accuracy"}, {.dtype = DataType::kInt64, .run = AccuracyGpu});
}

}  // namespace scull::core
