#include <algorithm>

#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/nn/affine_grid.h"
#include "operators/typed_kernels.h"
#include "platform/memory/scratch.h"
#include "platform/threads/team.h"

namespace scull::core {
namespace affine_grid {
namespace {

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

// Calls visit(n, first_point, xs, y) for the lines of each image in order, where points count across the batch.
template <typename T, typename Visit>
void ForEachLine(const KernelContext& ctx, const Shape& grid, const Visit& visit) {
  if (grid.numel() == 0) return;
  const auto& params = ctx.params<Params>();
  const Scratch<T> xs(grid[2]);
  for (int64_t i = 0; i < grid[2]; ++i) xs.data()[i] = params.Coordinate<T>(i, grid[2]);
  ctx.team().ParallelFor(grid[0], static_cast<double>(grid.Product(1, 3)), [&](int64_t begin, int64_t end) {
    for (int64_t line = begin * grid[1]; line < end * grid[1]; ++line) {
      visit(line / grid[1], line * grid[2], std::span<const T>(xs.data(), grid[2]),
            params.Coordinate<T>(line % grid[1], grid[1]));
    }
  });
}

template <typename T>
void AffineGridCpu(const KernelContext& ctx) {
  ForEachLine<T>(ctx, ctx.OutputShape(0), [&](int64_t n, int64_t first_point, std::span<const T> xs, T y) {
    std::array<T, kThetaSize> theta;
    std::copy_n(ctx.Input<T>(0) + n * kThetaSize, kThetaSize, theta.begin());
    T* point = ctx.Output<T>(0) + 2 * first_point;
    for (const T x : xs) {
      *point++ = theta[0] * x + theta[1] * y + theta[2];
      *point++ = theta[3] * x + theta[4] * y + theta[5];
    }
  });
}

template <typename T>
void AffineGridGradientCpu(const KernelContext& ctx) {
  std::fill_n(ctx.Output<T>(0), ctx.OutputShape(0).numel(), T{0});
  ForEachLine<T>(ctx, ctx.InputShape(0), [&](int64_t n, int64_t first_point, std::span<const T> xs, T y) {
    for (int axis = 0; axis < 2; ++axis) {
      const T* gradients = ctx.Input<T>(0) + 2 * first_point + axis;
      T by_x = 0;
      T sum = 0;
      for (size_t i = 0; i < xs.size(); ++i) {
        by_x += gradients[2 * i] * xs[i];
        sum += gradients[2 * i];
      }
      T* row = ctx.Output<T>(0) + n * kThetaSize + 3 * axis;
      row[0] += by_x;
      row[1] += sum * y;
      row[2] += sum;
    }
  });
}

}  // namespace
}  // namespace affine_grid

void AddAffineGridOps(OpRegistry& registry) {
  using namespace affine_grid;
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
