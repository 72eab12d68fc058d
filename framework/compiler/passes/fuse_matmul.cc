#include "framework/compiler/passes/absorption.h"
#include "framework/compiler/passes/passes.h"

namespace scull::core {
namespace {

// With a matrix of parameters on the right, the product's last axis is its columns whatever the feeds.
bool AbsorbRowOfBiases(const Absorption& graph, Node& product, const Node& add) {
  const ValueId bias = OtherOperand(product, add, "elementwise_add");
  const ValueId weights = InputOf(product, "Y");
  if (!graph.IsParameter(bias) || !graph.IsParameter(weights)) return false;
  const Shape& matrix = graph.Of(weights).sample.shape;
  const bool is_transposed = product.attrs.Bool("trans_y", false) || product.attrs.Bool("transpose_Y", false);
  if (matrix.rank() != 2 || graph.Of(bias).sample.shape != Shape{matrix[is_transposed ? 0 : 1]}) return false;
  const int64_t axis = add.attrs.Int("axis", -1);
  const bool on_last_axis =
      axis == -1 || (!product.is_dynamic && axis == graph.Of(add.outputs[0][0]).sample.shape.rank() - 1);
  if (on_last_axis) product.inputs[product.def->InputSlot("FusedBias")] = {bias};
  return on_last_axis;
}

}  // namespace

void FuseMatmul(Graph& graph) {
  Absorption absorption(graph);
  absorption.ForEachLeader("FusedBias", [&](const Node& leader) {
    if (leader.def->InputSlot("Y") < 0) return;  // A convolution.
    const Value& weights = absorption.Of(InputOf(leader, "Y"));
    if (weights.is_dynamic || weights.sample.dtype != DataType::kFloat32) return;
    absorption.Try([&](Node& product, const Node& add) { return AbsorbRowOfBiases(absorption, product, add); });
    absorption.TryResidual();
    absorption.TryActivation();
  });
}

}  // namespace scull::core
