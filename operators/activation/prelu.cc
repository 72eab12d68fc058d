#include "framework/op/op_registry.h"
#include "operators/math/binary_kernels.h"

namespace scull::core {
namespace elementwise {
namespace {

enum Mode { kAll, kChannel, kElement };

struct PreluParams {
  int mode;
  bool channels_last;
};

struct Prelu {
  static constexpr BinaryOp kVector = BinaryOp::kPrelu;

  template <typename T>
  T operator()(T x, T alpha) const {
    return x > 0 ? x : alpha * x;
  }
  template <typename T>
  T Slope(int operand, T x, T alpha) const {
    return operand == kX ? (x > 0 ? 1 : alpha) : (x > 0 ? 0 : x);
  }
};

std::any ParseMode(const Attributes& attrs) {
  const std::string format = attrs.String("data_format", "NCHW");
  return PreluParams{attrs.Choice("mode", {"all", "channel", "element"}), format.size() > 2 && format.ends_with('C')};
}

// Alpha's own shape says nothing: only its elements are counted.
Aligned AlignAlpha(const ShapeContext& ctx) {
  const auto [mode, channels_last] = ctx.params<PreluParams>();
  const Shape& x = ctx.InputShape(kX);
  Require(mode != kChannel || x.rank() >= 2, "X has the shape {}, and so no channels; use the mode \"all\"", x);
  Shape alpha = x;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool varies = mode == kChannel ? axis == (channels_last ? x.rank() - 1 : 1) : mode == kElement && axis > 0;
    if (!varies) alpha[axis] = 1;
  }
  ctx.RequireElements(kY, alpha.numel());
  return {x, alpha, x};
}

void InferShape(ShapeContext& ctx) {
  const Shape alpha = AlignAlpha(ctx).y;
  InferSameShape(ctx);
  ctx.SetPlan(
      Broadcast::Over(ctx.OutputType(0), ctx.InputType(kX).Strides(), BroadcastStrides({.shape = alpha}, alpha)));
}

}  // namespace
}  // namespace elementwise

void AddPreluOps(OpRegistry& registry) {
  using namespace elementwise;
  registry.Add({.type = "prelu",
                .doc = "X, or Alpha * X where X is negative, with one Alpha in all, a channel or an element.",
                .inputs = {{"X", kImage}, "Alpha"},
                .outputs = {{"Out", kImage}},
                .parse = ParseMode,
                .infer_shape = InferShape,
                .gradient = "prelu_grad",
                .in_place = {{kX, 0}},
                .tiles = &kBinaryTiles<Prelu::kVector>,
                .kernels = BinaryKernels<Prelu, float, double>()});
  registry.Add({.type = "prelu_grad",
                .doc = "The gradients of prelu.",
                .inputs = {"X", "Alpha", "Out@GRAD"},
                .outputs = {{"X@GRAD", kOptional}, {"Alpha@GRAD", kOptional}},
                .parse = ParseMode,
                .infer_shape = [](ShapeContext& ctx) { PlanGradients(ctx, AlignAlpha(ctx)); },
                .flops = GradientFlops,
                .kernels = GradientKernels<Prelu>()});
}

}  // namespace scull::core
