// The loss of the choices that lead to a class through a complete binary tree.
#include <bit>
#include <numbers>
#include <numeric>

#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/logistic.h"
#include "operators/rows.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace hierarchical {
namespace {

enum { kX, kWeights, kLabel, kBias, kPathTable, kPathCode, kOutGrad };
enum { kXGrad, kWeightsGrad, kBiasGrad };

std::any Parse(const Attributes& attrs) { return attrs.Int("num_classes", 2); }

void CheckShapes(const ShapeContext& ctx) {
  Require(!ctx.HasInput(kPathTable), "a tree of one's own is not supported; leave path_table and path_code out");
  const Shape& x = ctx.InputOfRank(kX, 2);
  const int64_t classes = ctx.params<int64_t>();
  const Shape& weights = ctx.InputOfRank(kWeights, 2);
  Require(classes >= 2 && weights[0] >= classes - 1 && weights[1] == x[1],
          "W is {}; for {} classes it needs one row fewer than that, each as long as X's", weights, classes);
  IntegerInput::Check(ctx, kLabel, "Label");
  ctx.RequireElements(kLabel, x[0]);
  ctx.RequireElements(kBias, weights[0]);
}

void InferShape(ShapeContext& ctx) {
  CheckShapes(ctx);
  ctx.SetOutput(0, {ctx.InputShape(kX)[0], 1});
}

// Paddle's gradient reads the scores that its loss kept. Ours computes them again.
void ResolveGradient(OpDesc& op, Release /*release*/) { op.inputs.erase("PreOut"); }

void InferGradShape(ShapeContext& ctx) {
  CheckShapes(ctx);
  ctx.RequireElements(kOutGrad, ctx.InputShape(kX)[0]);
  SetOutputLike(ctx, kXGrad, kX);
  SetOutputLike(ctx, kWeightsGrad, kWeights);
  SetOutputLike(ctx, kBiasGrad, kBias);
}

int64_t LongestPath(const OpContext& ctx) {
  return static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(ctx.params<int64_t>() - 1)));
}

int64_t TouchesPaths(const OpContext& ctx, int slot) {
  const Shape& x = ctx.InputShape(kX);
  return slot == kWeights ? x.numel() * LongestPath(ctx) : slot == kBias ? x[0] * LongestPath(ctx) : kAllElements;
}

template <int kProducts>
int64_t Flops(const OpContext& ctx) {
  return FlopsOf(2.0 * kProducts * static_cast<double>(TouchesPaths(ctx, kWeights)));
}

// Calls visit(the row of W, its score, the choice of 0 or 1) for each fork on the way to the class of X's `row`.
template <typename T, typename Visit>
void ForEachFork(const KernelContext& ctx, int64_t row, const Visit& visit) {
  const int64_t classes = ctx.params<int64_t>();
  const int64_t width = ctx.InputShape(kX)[1];
  const int64_t label = IntegerInput(ctx, kLabel)[row];
  Require(label >= 0 && label < classes, "Label holds {}; it must be one of the {} classes", label, classes);
  const T* x = ctx.Input<T>(kX) + row * width;
  for (int64_t node = label + classes; node > 1; node /= 2) {  // Nodes count from 1 at the root.
    const int64_t fork = node / 2 - 1;
    const double bias = ctx.HasInput(kBias) ? ctx.Input<T>(kBias)[fork] : 0;
    const double score = std::inner_product(x, x + width, ctx.Input<T>(kWeights) + fork * width, bias);
    visit(fork, std::clamp(score, -40.0, 40.0), static_cast<double>(node % 2));
  }
}

template <typename T>
void LossCpu(const KernelContext& ctx) {
  for (int64_t row = 0; row < ctx.InputShape(kX)[0]; ++row) {
    // As in Paddle, a path shorter than the longest is filled up with scores of 0.
    int64_t unused = LongestPath(ctx);
    double loss = 0;
    ForEachFork<T>(ctx, row, [&](int64_t /*fork*/, double score, double choice) {
      loss += Softplus(score) - choice * score;
      --unused;
    });
    ctx.Output<T>(0)[row] = static_cast<T>(loss + static_cast<double>(unused) * std::numbers::ln2);
  }
}

template <typename T>
void GradientCpu(const KernelContext& ctx) {
  for (const int slot : {kXGrad, kWeightsGrad, kBiasGrad}) {
    if (ctx.HasOutput(slot)) std::fill_n(ctx.Output<T>(slot), ctx.OutputShape(slot).numel(), T{0});
  }
  const int64_t width = ctx.InputShape(kX)[1];
  for (int64_t row = 0; row < ctx.InputShape(kX)[0]; ++row) {
    ForEachFork<T>(ctx, row, [&](int64_t fork, double score, double choice) {
      const T slope = static_cast<T>(Sigmoid(score) - choice) * ctx.Input<T>(kOutGrad)[row];
      for (int64_t i = 0; i < width; ++i) {
        ctx.Output<T>(kXGrad)[row * width + i] += slope * ctx.Input<T>(kWeights)[fork * width + i];
        ctx.Output<T>(kWeightsGrad)[fork * width + i] += slope * ctx.Input<T>(kX)[row * width + i];
      }
      if (ctx.HasOutput(kBiasGrad)) ctx.Output<T>(kBiasGrad)[fork] += slope;
    });
  }
}

}  // namespace
}  // namespace hierarchical

void AddHierarchicalSigmoidOp(OpRegistry& registry) {
  using namespace hierarchical;
  std::vector<SlotDef> inputs = {"X",
                                 "W",
                                 {"Label", kAnyType},
                                 {"Bias", kOptional},
                                 {"PathTable", kOptional | kAnyType},
                                 {"PathCode", kOptional | kAnyType}};
  registry.Add({.type = "hierarchical_sigmoid",
                .doc = "The loss of the choices that lead to each label through a complete binary tree.",
                .inputs = inputs,
                .outputs = {"Out"},
                .parse = Parse,
                .infer_shape = InferShape,
                .flops = Flops<1>,
                .touched = TouchesPaths,
                .gradient = "hierarchical_sigmoid_grad",
                .kernels = SCULL_FLOAT_KERNELS(LossCpu)});
  inputs.insert(inputs.end(), {"Out@GRAD", {"PreOut", kOptional}});
  registry.Add({.type = "hierarchical_sigmoid_grad",
                .doc = "The gradient of hierarchical_sigmoid.",
                .inputs = inputs,
                .outputs = {"X@GRAD", "W@GRAD", {"Bias@GRAD", kOptional}},
                .resolve = ResolveGradient,
                .parse = Parse,
                .infer_shape = InferGradShape,
                .flops = Flops<3>,
                .touched = TouchesPaths,
                .kernels = SCULL_FLOAT_KERNELS(GradientCpu)});
}

}  // namespace scull::core
