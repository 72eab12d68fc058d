#include "operators/math/where.h"

#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/cpu/broadcast_loop.h"
#include "operators/cpu/parallel.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace where {
namespace {

// Paddle's front end broadcasts the three beforehand.
void RequireLikeX(const ShapeContext& ctx, int slot) {
  const Shape& shape = ctx.InputShape(kX);
  if (shape.numel() != 1) ctx.RequireShape(slot, shape);
  ctx.RequireElements(slot, shape.numel());
}

void InferShape(ShapeContext& ctx) {
  const DataType condition = ctx.InputType(kCondition).dtype;
  Require(condition == DataType::kBool, "Condition is {}; it must be bool", NameOf(condition));
  RequireLikeX(ctx, kY);
  RequireLikeX(ctx, kCondition);
  InferSameShape(ctx);
}

void InferGradShape(ShapeContext& ctx) {
  InferShape(ctx);
  RequireLikeX(ctx, kOutGrad);
  ctx.SetOutput(kY, ctx.InputShape(kY));
}

template <typename T>
void WhereCpu(const KernelContext& ctx) {
  const bool* condition = ctx.Input<bool>(kCondition);
  // Choosing by an index leaves no branch to mispredict.
  const std::array<const T*, 2> sources = {ctx.Input<T>(kY), ctx.Input<T>(kX)};
  T* out = ctx.Output<T>(0);
  ParallelForElements(ctx.team(), ctx.OutputShape(0).numel(), kScalarElementNs, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) out[i] = sources[condition[i]][i];
  });
}

template <typename T>
void WhereGradCpu(const KernelContext& ctx) {
  const bool* condition = ctx.Input<bool>(kCondition);
  const T* gradient = ctx.Input<T>(kOutGrad);
  for (const int operand : {kX, kY}) {
    if (!ctx.HasOutput(operand)) continue;
    T* out = ctx.Output<T>(operand);
    ParallelForElements(ctx.team(), ctx.InputShape(kX).numel(), kScalarElementNs, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) out[i] = condition[i] == (operand == kX) ? gradient[i] : 0;
    });
  }
}

}  // namespace
}  // namespace where

void AddWhereOps(OpRegistry& registry) {
  using namespace where;
  registry.Add({.type = "where",
                .doc = "X where Condition holds, and Y elsewhere.",
                .inputs = {"X", "Y", {"Condition", kAnyType}},
                .outputs = {"Out"},
                .infer_shape = InferShape,
                .gradient = "where_grad",
                .in_place = {{kX, 0}, {kY, 0}},
                .kernels = SCULL_ALL_KERNELS(WhereCpu)});
  registry.Add({.type = "where_grad",
                .doc = "The gradients of where.",
                .inputs = {{"X", kShapeOnly}, {"Y", kShapeOnly}, {"Condition", kAnyType}, "Out@GRAD"},
                .outputs = {{"X@GRAD", kOptional}, {"Y@GRAD", kOptional}},
                .infer_shape = InferGradShape,
                .kernels = SCULL_FLOAT_KERNELS(WhereGradCpu)});
}

}  // namespace scull::core
