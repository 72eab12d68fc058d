#include "operators/cuda/packs.h"
#include "operators/cuda/reductions.h"

namespace scull::core {
namespace {

struct Scale {
  float factor;

  SCULL_HOST_DEVICE float operator()(float x) const { return x * factor; }
};

}  // namespace

void ReduceSum(CudaDevice& gpu, const Reduction& reduction, float scale, const float* in, float* out) {
  const Reduction::Stage stage = reduction.NextStage();
  if (stage.summed != 1) return Fold<Sum<float>>(gpu, reduction, Stored<>{in}, StoreScaled{out, scale});
  if (scale != 1 || in != out) MapElements(gpu, stage.inner, Scale{scale}, out, in);
}

void SumLines(CudaDevice& gpu, const LineShape& shape, float scale, const float* in, float* out) {
  Fold<Sum<float>>(gpu, shape, Stored<>{in}, StoreScaled{out, scale});
}

}  // namespace scull::core
