#include <cmath>
#include <numeric>

#include "framework/op/op_registry.h"
#include "operators/rows.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace cos_sim {
namespace {

enum { kX, kY, kSavedOut, kSavedXNorm, kSavedYNorm, kOutGrad };  // The first two are also the gradient's outputs.
enum { kOut, kXNorm, kYNorm };

void CheckShapes(const ShapeContext& ctx) {
  const Shape& x = ctx.InputShape(kX);
  const Shape& y = ctx.InputShape(kY);
  Require(x.rank() > 0 && (y == x || y == WithRows(x, 1)),
          "X has the shape {} and Y {}; Y must be like X, or like one of its rows", x, y);
}

void InferShape(ShapeContext& ctx) {
  CheckShapes(ctx);
  ctx.SetOutput(kOut, {ctx.InputShape(kX)[0], 1});
  ctx.SetOutputType(kXNorm, {ctx.KernelDtype(), {ctx.InputShape(kX)[0], 1}});
  ctx.SetOutputType(kYNorm, {ctx.KernelDtype(), {ctx.InputShape(kY)[0], 1}});
}

void InferGradShape(ShapeContext& ctx) {
  CheckShapes(ctx);
  for (const int slot : {kSavedOut, kSavedXNorm, kOutGrad}) ctx.RequireElements(slot, ctx.InputShape(kX)[0]);
  ctx.RequireElements(kSavedYNorm, ctx.InputShape(kY)[0]);
  for (const int slot : {kX, kY}) SetOutputLike(ctx, slot, slot);
}

int64_t RowOfY(const KernelContext& ctx, int64_t row) { return ctx.InputShape(kY)[0] == 1 ? 0 : row; }

template <typename T>
void ForwardCpu(const KernelContext& ctx) {
  const int64_t width = RowWidth(ctx.InputShape(kX));
  const auto dot = [&](const T* a, const T* b) { return std::inner_product(a, a + width, b, T{0}); };
  for (const auto& [input, output] : {std::pair(kX, kXNorm), std::pair(kY, kYNorm)}) {
    for (int64_t row = 0; row < ctx.InputShape(input)[0]; ++row) {
      const T* values = ctx.Input<T>(input) + row * width;
      ctx.Output<T>(output)[row] = std::sqrt(dot(values, values));
    }
  }
  for (int64_t row = 0; row < ctx.InputShape(kX)[0]; ++row) {
    const int64_t y_row = RowOfY(ctx, row);
    ctx.Output<T>(kOut)[row] = dot(ctx.Input<T>(kX) + row * width, ctx.Input<T>(kY) + y_row * width) /
                               (ctx.Output<T>(kXNorm)[row] * ctx.Output<T>(kYNorm)[y_row]);
  }
}

template <typename T>
void BackwardCpu(const KernelContext& ctx) {
  const int64_t width = RowWidth(ctx.InputShape(kX));
  for (const int own : {kX, kY}) {
    if (!ctx.HasOutput(own)) continue;
    const int other = own == kX ? kY : kX;
    std::fill_n(ctx.Output<T>(own), ctx.OutputShape(own).numel(), T{0});
    for (int64_t row = 0; row < ctx.InputShape(kX)[0]; ++row) {
      const std::array<int64_t, 2> rows = {row, RowOfY(ctx, row)};
      const std::array<T, 2> norms = {ctx.Input<T>(kSavedXNorm)[row], ctx.Input<T>(kSavedYNorm)[rows[kY]]};
      const T towards = ctx.Input<T>(kOutGrad)[row] / (norms[kX] * norms[kY]);
      const T along = ctx.Input<T>(kOutGrad)[row] * ctx.Input<T>(kSavedOut)[row] / (norms[own] * norms[own]);
      const T* own_row = ctx.Input<T>(own) + rows[own] * width;
      const T* other_row = ctx.Input<T>(other) + rows[other] * width;
      T* out = ctx.Output<T>(own) + rows[own] * width;
      for (int64_t i = 0; i < width; ++i) out[i] += towards * other_row[i] - along * own_row[i];
    }
  }
}

int64_t Flops(const OpContext& ctx) { return 6 * ctx.InputShape(kX).numel(); }

}  // namespace
}  // namespace cos_sim

void AddCosSimOps(OpRegistry& registry) {
  using namespace cos_sim;
  registry.Add({.type = "cos_sim",
                .doc = "The cosine of the angle between each row of X and that of Y, or Y's only row.",
                .inputs = {"X", "Y"},
                .outputs = {"Out", "XNorm", "YNorm"},
                .infer_shape = InferShape,
                .flops = Flops,
                .gradient = "cos_sim_grad",
                .kernels = SCULL_FLOAT_KERNELS(ForwardCpu)});
  registry.Add({.type = "cos_sim_grad",
                .doc = "The gradients of cos_sim.",
                .inputs = {"X", "Y", "Out", "XNorm", "YNorm", "Out@GRAD"},
                .outputs = {{"X@GRAD", kOptional}, {"Y@GRAD", kOptional}},
                .infer_shape = InferGradShape,
                .flops = Flops,
                .kernels = SCULL_FLOAT_KERNELS(BackwardCpu)});
}

}  // namespace scull::core
