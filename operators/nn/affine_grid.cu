#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/reductions.h"
#include "operators/nn/affine_grid.h"

namespace scull::core {
namespace affine_grid {
namespace {

// Points are counted across the batch.
struct Points {
  Params params;
  Divider width = params.width;
  Divider height = params.height;

  // Of (x, y, 1).
  SCULL_HOST_DEVICE float Basis(int64_t point, int64_t which) const {
    if (which == 0) return params.Coordinate<float>(width.Remainder(point), params.width);
    return which == 1 ? params.Coordinate<float>(height.Remainder(width.Quotient(point)), params.height) : 1;
  }
};

struct MakeGrid : Points {
  const float* theta;
  float* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t point = index / 2;
    const float* row = theta + height.Quotient(width.Quotient(point)) * kThetaSize + index % 2 * 3;
    out[index] = row[0] * Basis(point, 0) + row[1] * Basis(point, 1) + row[2];
  }
};

// Over [batch, points, kThetaSize].
struct ThetaTerm : Points {
  const float* gradient;

  SCULL_HOST_DEVICE float operator()(int64_t index) const {
    return gradient[index / 3] * Basis(index / kThetaSize, index % 3);
  }
};

void AffineGridGpu(const KernelContext& ctx) {
  Launch(GpuOf(ctx), ctx.OutputShape(0).numel(), MakeGrid{{ctx.params<Params>()}, ctx.Input(0), ctx.Output(0)});
}

void AffineGridGradientGpu(const KernelContext& ctx) {
  const Shape& grid = ctx.InputShape(0);
  Fold<Sum<float>>(GpuOf(ctx), LineShape{grid[0], grid.Product(1, 3), kThetaSize},
                   ThetaTerm{{ctx.params<Params>()}, ctx.Input(0)}, StoreScaled{ctx.Output(0)});
}

}  // namespace
}  // namespace affine_grid

void AddAffineGridKernels(OpRegistry& registry) {
  using namespace affine_grid;
  AddGpuKernel(registry, {"affine_grid"}, {.run = AffineGridGpu});
  AddGpuKernel(registry, {"affine_grid_grad"}, {.run = AffineGridGradientGpu});
}

}  // namespace scull::core
