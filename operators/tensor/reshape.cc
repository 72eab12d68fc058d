#include "framework/op_context.h"
#include "framework/op_registry.h"
#include "operators/cpu/parallel.h"

namespace scull::core {
namespace {

enum { kX, kShapeList, kShape };
enum { kOut, kXShape };

void InferShape(ShapeContext& ctx) {
  const Shape& x = ctx.InputShape(kX);
  const Shape wanted(ctx.HasInput(kShapeList) ? ctx.Ints(kShapeList)
                     : ctx.HasInput(kShape)   ? ctx.Ints(kShape)
                                              : ctx.params<std::vector<int64_t>>());
  Shape out = wanted;
  int inferred = -1;
  for (int axis = 0; axis < out.rank(); ++axis) {
    if (wanted[axis] == -1) {
      Require(inferred < 0, "the shape {} has several -1s; it may have one", wanted);
      inferred = axis;
      out[axis] = 1;
    } else if (wanted[axis] == 0 && (axis < x.rank() || x.numel() != 0)) {
      Require(axis < x.rank(), "the shape {} has a 0 on an axis that X lacks; give that size", wanted);
      out[axis] = x[axis];
    }
  }
  TensorType{.shape = out}.RequireValid();
  if (inferred >= 0 && out.numel() != 0) out[inferred] = x.numel() / out.numel();
  Require(out.numel() == x.numel(), "X has {} elements, which do not fit the shape {}; check the input's size",
          x.numel(), wanted);
  ctx.SetOutput(kOut, out);

  if (!ctx.HasOutput(kXShape)) return;
  Shape remembered = {0};
  for (const int64_t dim : x) remembered.push_back(dim);
  ctx.SetOutput(kXShape, remembered);
}

void ReshapeCpu(const KernelContext& ctx) {
  ParallelCopy(ctx.team(), ctx.Output<void>(kOut), ctx.Input<void>(kX), ctx.InputType(kX).bytes());
}

}  // namespace

void AddReshapeOp(OpRegistry& registry) {
  registry.Add({.type = "reshape2",
                .doc = "The same elements in another shape, where 0 keeps a size and -1 takes what is left.",
                .inputs = {"X", {"ShapeTensor", kSizes | kList}, {"Shape", kSizes}},
                .outputs = {"Out", {"XShape", kOptional}},
                .parse = [](const Attributes& attrs) { return std::any(attrs.Ints("shape")); },
                .infer_shape = InferShape,
                .flops = NoFlops,
                .is_view = true,
                .kernels = {{.dtype = std::nullopt, .run = ReshapeCpu}}});
}

}  // namespace scull::core
