// The loss of the choices that lead to a class through a complete binary tree.
#include <bit>
#include <numeric>

#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/index_walk.h"
#include "operators/logistic.h"
#include "operators/rows.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace hierarchical {
namespace {

enum { kX, kWeights, kLabel, kBias, kPathTable };

void InferShape(ShapeContext& ctx) {
  Require(!ctx.HasInput(kPathTable), "a tree of one's own is not supported; leave path_table and path_code out");
  const Shape& x = ctx.InputOfRank(kX, 2);
  const int64_t classes = ctx.params<int64_t>();
  const Shape& weights = ctx.InputOfRank(kWeights, 2);
  Require(classes >= 2 && weights[0] >= classes - 1 && weights[1] == x[1],
          "W is {}; for {} classes it needs one row fewer than that, each as long as X's", weights, classes);
  IntegerInput::Check(ctx, kLabel, "Label");
  ctx.RequireElements(kLabel, x[0]);
  ctx.RequireElements(kBias, weights[0]);
  ctx.SetOutput(0, {x[0], 1});
}

template <typename T>
void LossCpu(const KernelContext& ctx) {
  const int64_t classes = ctx.params<int64_t>();
  const int64_t width = ctx.InputShape(kX)[1];
  for (int64_t row = 0; row < ctx.InputShape(kX)[0]; ++row) {
    const int64_t label = IntegerInput(ctx, kLabel)[row];
    Require(label >= 0 && label < classes, "Label holds {}; it must be one of the {} classes", label, classes);
    const T* x = ctx.Input<T>(kX) + row * width;
    double loss = 0;
    // Nodes count from 1 at the root. As in Paddle, a path shorter than the longest is filled up with scores of 0.
    int64_t node = label + classes;
    for (auto left = std::bit_width(static_cast<uint64_t>(classes - 1)); left > 0; --left, node /= 2) {
      const int64_t parent = node / 2 - 1;
      double score = parent >= 0 && ctx.HasInput(kBias) ? ctx.Input<T>(kBias)[parent] : 0;
      if (parent >= 0) score = std::inner_product(x, x + width, ctx.Input<T>(kWeights) + parent * width, score);
      score = std::clamp(score, -40.0, 40.0);
      loss += Softplus(score) - static_cast<double>(node % 2) * score;
    }
    ctx.Output<T>(0)[row] = static_cast<T>(loss);
  }
}

}  // namespace
}  // namespace hierarchical

void AddHierarchicalSigmoidOp(OpRegistry& registry) {
  using namespace hierarchical;
  registry.Add({.type = "hierarchical_sigmoid",
                .doc = "The loss of the choices that lead to each label through a complete binary tree.",
                .inputs = {"X",
                           "W",
                           {"Label", kAnyType},
                           {"Bias", kOptional},
                           {"PathTable", kOptional | kAnyType},
                           {"PathCode", kOptional | kAnyType}},
                .outputs = {"Out"},
                .parse = [](const Attributes& attrs) { return std::any(attrs.Int("num_classes", 2)); },
                .infer_shape = InferShape,
                .flops = OneFlopAnElement<>,
                .kernels = SCULL_FLOAT_KERNELS(LossCpu)});
}

}  // namespace scull::core
