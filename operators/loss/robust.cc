// Losses on a difference that grow with its square up to a bound, and in a line beyond.
#include <cmath>

#include "framework/op/op_registry.h"
#include "operators/rows.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace robust {
namespace {

enum { kX, kY, kInsideWeight, kOutsideWeight };  // The first two are also the gradients' outputs.
enum { kSavedDifference, kOutGrad };
enum { kOut, kDifference };

template <typename T>
T Huber(T difference, T bound) {
  return std::abs(difference) <= bound ? difference * difference / 2 : bound * (std::abs(difference) - bound / 2);
}

template <typename T>
T HuberSlope(T difference, T bound) {
  return std::abs(difference) <= bound ? difference : difference > 0 ? bound : -bound;
}

template <typename T>
void WriteGradients(const KernelContext& ctx, int64_t index, T by_x) {
  if (ctx.HasOutput(kX)) ctx.Output<T>(kX)[index] = by_x;
  if (ctx.HasOutput(kY)) ctx.Output<T>(kY)[index] = -by_x;
}

std::any ParseHuber(const Attributes& attrs) { return attrs.Double("delta", 1); }

void InferHuber(ShapeContext& ctx) {
  ctx.RequireElements(kY, ctx.InputShape(kX).numel());
  for (const int slot : {kOut, kDifference}) ctx.SetOutput(slot, ctx.InputShape(kX));
}

void InferHuberGrad(ShapeContext& ctx) {
  ctx.RequireElements(kOutGrad, ctx.InputShape(kSavedDifference).numel());
  for (const int slot : {kX, kY}) ctx.SetOutput(slot, ctx.InputShape(kSavedDifference));
}

template <typename T>
void HuberCpu(const KernelContext& ctx) {
  const auto bound = static_cast<T>(ctx.params<double>());
  for (int64_t i = 0, count = ctx.InputShape(kX).numel(); i < count; ++i) {
    const T difference = ctx.Input<T>(kY)[i] - ctx.Input<T>(kX)[i];
    if (ctx.HasOutput(kDifference)) ctx.Output<T>(kDifference)[i] = difference;
    ctx.Output<T>(kOut)[i] = Huber(difference, bound);
  }
}

template <typename T>
void HuberGradCpu(const KernelContext& ctx) {
  const auto bound = static_cast<T>(ctx.params<double>());
  for (int64_t i = 0, count = ctx.InputShape(kSavedDifference).numel(); i < count; ++i) {
    WriteGradients(ctx, i, -ctx.Input<T>(kOutGrad)[i] * HuberSlope(ctx.Input<T>(kSavedDifference)[i], bound));
  }
}

// The smooth L1 loss is Huber's with a bound of 1 / sigma^2, divided by that bound.
std::any ParseSmooth(const Attributes& attrs) {
  const double sigma = attrs.Double("sigma", 1);
  return 1 / (sigma * sigma);
}

// Returns the shape of the loss.
Shape CheckSmooth(const ShapeContext& ctx) {
  const Shape& shape = ctx.InputShape(0);
  Require(shape.rank() > 0, "the input is a scalar; it must have rows");
  Require(ctx.HasInput(kOutsideWeight) || !ctx.HasInput(kInsideWeight),
          "it has an InsideWeight; give an OutsideWeight too");
  for (const int slot : {kInsideWeight, kOutsideWeight}) ctx.RequireShape(slot, shape);
  return {shape[0], 1};
}

void InferSmooth(ShapeContext& ctx) {
  ctx.RequireShape(kY, ctx.InputShape(kX));
  ctx.SetOutput(kOut, CheckSmooth(ctx));
  ctx.SetOutput(kDifference, ctx.InputShape(kX));
}

void InferSmoothGrad(ShapeContext& ctx) {
  ctx.RequireElements(kOutGrad, CheckSmooth(ctx).numel());
  for (const int slot : {kX, kY}) ctx.SetOutput(slot, ctx.InputShape(kSavedDifference));
}

// As in Paddle, an OutsideWeight alone is ignored.
template <typename T>
T WeightAt(const KernelContext& ctx, int slot, int64_t index) {
  return ctx.HasInput(kInsideWeight) ? ctx.Input<T>(slot)[index] : 1;
}

template <typename T>
void SmoothCpu(const KernelContext& ctx) {
  const auto bound = static_cast<T>(ctx.params<double>());
  const int64_t width = RowWidth(ctx.InputShape(kX));
  for (int64_t row = 0; row < ctx.InputShape(kX)[0]; ++row) {
    T sum = 0;
    for (int64_t i = row * width; i < (row + 1) * width; ++i) {
      const T difference = (ctx.Input<T>(kX)[i] - ctx.Input<T>(kY)[i]) * WeightAt<T>(ctx, kInsideWeight, i);
      if (ctx.HasOutput(kDifference)) ctx.Output<T>(kDifference)[i] = difference;
      sum += Huber(difference, bound) * WeightAt<T>(ctx, kOutsideWeight, i);
    }
    ctx.Output<T>(kOut)[row] = sum / bound;
  }
}

template <typename T>
void SmoothGradCpu(const KernelContext& ctx) {
  const auto bound = static_cast<T>(ctx.params<double>());
  const Shape& shape = ctx.InputShape(kSavedDifference);
  for (int64_t i = 0, count = shape.numel(), width = RowWidth(shape); i < count; ++i) {
    const T weight = WeightAt<T>(ctx, kInsideWeight, i) * WeightAt<T>(ctx, kOutsideWeight, i);
    const T slope = HuberSlope(ctx.Input<T>(kSavedDifference)[i], bound) / bound;
    WriteGradients(ctx, i, ctx.Input<T>(kOutGrad)[i / width] * weight * slope);
  }
}

int64_t Flops(const OpContext& ctx) { return 4 * ctx.InputShape(0).numel(); }

}  // namespace
}  // namespace robust

void AddRobustLossOps(OpRegistry& registry) {
  using namespace robust;
  const std::vector<SlotDef> gradients = {{"X@GRAD", kOptional}, {"Y@GRAD", kOptional}};
  registry.Add({.type = "huber_loss",
                .doc = "Half the square of Y - X up to delta, and a line beyond.",
                .inputs = {"X", "Y"},
                .outputs = {"Out", {"Residual", kOptional}},
                .parse = ParseHuber,
                .infer_shape = InferHuber,
                .flops = Flops,
                .gradient = "huber_loss_grad",
                .kernels = SCULL_FLOAT_KERNELS(HuberCpu)});
  registry.Add({.type = "huber_loss_grad",
                .doc = "The gradients of huber_loss.",
                .inputs = {"Residual", "Out@GRAD"},
                .outputs = gradients,
                .parse = ParseHuber,
                .infer_shape = InferHuberGrad,
                .flops = Flops,
                .kernels = SCULL_FLOAT_KERNELS(HuberGradCpu)});
  registry.Add({.type = "smooth_l1_loss",
                .doc = "Each row's weighted sum of |X - Y|, rounded off near 0.",
                .inputs = {"X", "Y", {"InsideWeight", kOptional}, {"OutsideWeight", kOptional}},
                .outputs = {"Out", {"Diff", kOptional}},
                .parse = ParseSmooth,
                .infer_shape = InferSmooth,
                .flops = Flops,
                .gradient = "smooth_l1_loss_grad",
                .kernels = SCULL_FLOAT_KERNELS(SmoothCpu)});
  registry.Add({.type = "smooth_l1_loss_grad",
                .doc = "The gradients of smooth_l1_loss.",
                .inputs = {"Diff", "Out@GRAD", {"InsideWeight", kOptional}, {"OutsideWeight", kOptional}},
                .outputs = gradients,
                .parse = ParseSmooth,
                .infer_shape = InferSmoothGrad,
                .flops = Flops,
                .kernels = SCULL_FLOAT_KERNELS(SmoothGradCpu)});
}

}  // namespace scull::core
