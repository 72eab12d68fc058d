#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/reductions.h"
#include "operators/nn/affine_grid.h"

namespace scull::core {
namespace {

using namespace affine_grid;

// Of (x, y, 1) at a point, counted across the batch.
SCULL_HOST_DEVICE float Basis(const Params& params, int64_t point, int64_t which) {
  if (which == 0) return params.Coordinate<float>(point % params.width, params.width);
  return which == 1 ? params.Coordinate<float>(point / params.width % params.height, params.height) : 1;
}

struct MakeGrid {
  Params params;
  const float* theta;
  float* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t point = index / 2;
    const float* row = theta + point / (params.height * params.width) * kThetaSize + index % 2 * 3;
    out[index] = row[0] * Basis(params, point, 0) + row[1] * Basis(params, point, 1) + row[2];
  }
};

// Over [batch, points, kThetaSize].
struct ThetaTerm {
  Params params;
  const float* gradient;

  SCULL_HOST_DEVICE float operator()(int64_t index) const {
    return gradient[index / 3] * Basis(params, index / kThetaSize, index % 3);
  }
};

void AffineGridGpu(const KernelContext& ctx) {
  Launch(GpuOf(ctx), ctx.OutputShape(0).numel(), MakeGrid{ctx.params<Params>(), ctx.Input(0), ctx.Output(0)});
}

void AffineGridGradientGpu(const KernelContext& ctx) {
  const Shape& grid = ctx.InputShape(0);
  FoldMiddleAxis(GpuOf(ctx), Fold::kSum, {grid[0], grid.Product(1, 3), kThetaSize}, 1,
                 ThetaTerm{ctx.params<Params>(), ctx.Input(0)}, ctx.Output(0));
}

}  // namespace

void AddAffineGridKernels(OpRegistry& registry) {
  AddGpuKernel(registry, {"affine_grid"}, {.run = AffineGridGpu});
  AddGpuKernel(registry, {"affine_grid_grad"}, {.run = AffineGridGradientGpu});
}

}  // namespace scull::core
