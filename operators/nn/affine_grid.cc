#include <algorithm>

#include "framework/op_context.h"
#include "framework/op_registry.h"
#include "operators/typed_kernels.h"
#include "platform/team.h"

namespace scull::core {
namespace {

constexpr int kThetaSize = 6;

struct Params {
  int64_t height;
  int64_t width;
  bool align_corners;

  // The place of a pixel's centre, where the image runs from -1 to 1.
  template <typename T>
  T Coordinate(int64_t index, int64_t size) const {
    if (!align_corners) return static_cast<T>(2 * index + 1) / static_cast<T>(size) - 1;
    return static_cast<T>(index) * (2 / static_cast<T>(std::max<int64_t>(size - 1, 1))) - 1;
  }
};

std::any Parse(const Attributes& attrs) {
  const std::vector<int64_t> shape = attrs.Ints("output_shape");
  Require(shape.size() == 4, "the output shape has {} values; it must have 4, for N, C, H and W", shape.size());
  Require(shape[2] >= 0 && shape[3] >= 0, "the output is {} by {}; its sizes must not be negative", shape[2], shape[3]);
  return Params{shape[2], shape[3], attrs.Bool("align_corners", true)};
}

void InferShape(ShapeContext& ctx) {
  const int64_t batch = ctx.InputOfRank(0, 3)[0];
  ctx.RequireShape(0, {batch, 2, 3});
  ctx.SetOutput(0, {batch, ctx.params<Params>().height, ctx.params<Params>().width, 2});
}

void InferGradientShape(ShapeContext& ctx) {
  const int64_t batch = ctx.InputOfRank(0, 4)[0];
  ctx.RequireShape(0, {batch, ctx.params<Params>().height, ctx.params<Params>().width, 2});
  ctx.SetOutput(0, {batch, 2, 3});
}

// Calls visit(n, point, x, y) for the points of each image in order, where `point` counts across the batch.
template <typename T, typename Visit>
void ForEachPoint(const KernelContext& ctx, const Shape& grid, const Visit& visit) {
  if (grid.numel() == 0) return;
  const auto& params = ctx.params<Params>();
  ctx.team().ParallelFor(grid[0], 3 * static_cast<double>(grid.Product(1, 3)), [&](int64_t begin, int64_t end) {
    for (int64_t line = begin * grid[1]; line < end * grid[1]; ++line) {
      const int64_t n = line / grid[1];
      const T y = params.Coordinate<T>(line % grid[1], grid[1]);
      for (int64_t i = 0; i < grid[2]; ++i) visit(n, line * grid[2] + i, params.Coordinate<T>(i, grid[2]), y);
    }
  });
}

template <typename T>
void AffineGridCpu(const KernelContext& ctx) {
  const T* thetas = ctx.Input<T>(0);
  T* grid = ctx.Output<T>(0);
  ForEachPoint<T>(ctx, ctx.OutputShape(0), [&](int64_t n, int64_t point, T x, T y) {
    for (const int axis : {0, 1}) {
      const T* row = thetas + n * kThetaSize + 3 * axis;
      grid[2 * point + axis] = row[0] * x + row[1] * y + row[2];
    }
  });
}

template <typename T>
void AffineGridGradientCpu(const KernelContext& ctx) {
  const T* gradients = ctx.Input<T>(0);
  T* thetas = ctx.Output<T>(0);
  std::fill_n(thetas, ctx.OutputShape(0).numel(), T{0});
  ForEachPoint<T>(ctx, ctx.InputShape(0), [&](int64_t n, int64_t point, T x, T y) {
    for (const int axis : {0, 1}) {
      T* row = thetas + n * kThetaSize + 3 * axis;
      const T gradient = gradients[2 * point + axis];
      row[0] += gradient * x;
      row[1] += gradient * y;
      row[2] += gradient;
    }
  });
}

}  // namespace

void AddAffineGridOps(OpRegistry& registry) {
  registry.Add({.type = "affine_grid",
                .doc = "Theta * (x, y, 1) at each pixel, as a grid for grid_sampler.",
                .inputs = {"Theta"},
                .outputs = {"Output"},
                .attribute_inputs = {{"OutputShape", "output_shape"}},
                .parse = Parse,
                .infer_shape = InferShape,
                .flops = [](const OpContext& ctx) { return 4 * ctx.OutputShape(0).numel(); },
                .gradient = "affine_grid_grad",
                .kernels = SCULL_FLOAT_KERNELS(AffineGridCpu)});
  registry.Add({.type = "affine_grid_grad",
                .doc = "The gradient of affine_grid.",
                .inputs = {"Output@GRAD", {"Theta", kOptional | kShapeOnly}},
                .outputs = {"Theta@GRAD"},
                .attribute_inputs = {{"OutputShape", "output_shape"}},
                .parse = Parse,
                .infer_shape = InferGradientShape,
                .flops = [](const OpContext& ctx) { return 5 * ctx.InputShape(0).numel(); },
                .kernels = SCULL_FLOAT_KERNELS(AffineGridGradientCpu)});
}

}  // namespace scull::core
