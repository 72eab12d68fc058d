#include "operators/cpu/softmax.h"

#include "framework/op_context.h"
#include "framework/op_registry.h"

namespace scull::core {
namespace {

void InferShape(ShapeContext& ctx) {
  const Shape shape = ctx.InputShape(0).rank() == 0 ? Shape{1} : ctx.InputShape(0);
  ctx.SetPlan(SoftmaxShape::Along(shape, shape.ResolveAxis(ctx.params<int64_t>())));
  InferSameShape(ctx);
}

void SoftmaxCpu(const KernelContext& ctx) {
  Softmax(ctx.team(), ctx.plan<SoftmaxShape>(), ctx.Input(0), ctx.Output(0), nullptr);
}

}  // namespace

void AddSoftmaxOp(OpRegistry& registry) {
  registry.Add({.type = "softmax",
                .doc = "exp(X), scaled to sum to 1 along an axis.",
                .inputs = {"X"},
                .outputs = {"Out"},
                .parse = [](const Attributes& attrs) { return std::any(attrs.Int("axis", -1)); },
                .infer_shape = InferShape,
                .flops = [](const OpContext& ctx) { return 5 * ctx.InputShape(0).numel(); },
                .in_place = {{0, 0}},
                .kernels = {{.run = SoftmaxCpu}}});
}

}  // namespace scull::core
