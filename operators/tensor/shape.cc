#include "framework/op_context.h"
#include "framework/op_registry.h"

namespace scull::core {
namespace {

void InferShape(ShapeContext& ctx) {
  const Shape& shape = ctx.InputShape(0);
  Require(std::ranges::all_of(shape, [](int64_t dim) { return dim <= INT32_MAX; }),
          "the shape {} does not fit int32; use a smaller input", shape);
  ctx.SetOutput(0, {shape.rank()}, DataType::kInt32);
}

void ShapeCpu(const KernelContext& ctx) { std::ranges::copy(ctx.InputShape(0), ctx.Output<int32_t>(0)); }

}  // namespace

void AddShapeOp(OpRegistry& registry) {
  registry.Add({.type = "shape",
                .doc = "The input's sizes, as int32.",
                .inputs = {{"Input", kShapeOnly}},
                .outputs = {"Out"},
                .infer_shape = InferShape,
                .flops = NoFlops,
                .kernels = {{.dtype = std::nullopt, .run = ShapeCpu}}});
}

}  // namespace scull::core
