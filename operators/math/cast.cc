#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "framework/op/rewriter.h"
#include "framework/program/autodiff/gradient_builder.h"
#include "operators/cpu/convert.h"

namespace scull::core {
namespace cast {
namespace {

void InferShape(ShapeContext& ctx) { ctx.SetOutput(0, ctx.InputShape(0), ctx.params<DataType>()); }

int64_t ConvertedElements(const OpContext& ctx) {
  return ctx.InputType(0).dtype == ctx.OutputType(0).dtype ? 0 : ctx.InputShape(0).numel();
}

void CastCpu(const KernelContext& ctx) {
  ConvertElements(ctx.team(), ctx.OutputShape(0).numel(), ctx.InputType(0).dtype, ctx.Input(0), ctx.OutputType(0).dtype,
                  ctx.Output(0));
}

// In a model that mixes float16 and float32, such casts would keep epilogues from their layers.
void DropIfIdle(Rewriter& graph, const FoundOp& cast) {
  if (graph.SampleOf(cast.input()).dtype == cast.params<DataType>()) graph.Bypass(cast);
}

void MakeGradient(GradientBuilder& builder) {
  OpDesc op = builder.Mirrored();
  op.attrs.Set("in_dtype", static_cast<int64_t>(builder.forward().attrs.Dtype("out_dtype")));
  op.attrs.Set("out_dtype", static_cast<int64_t>(builder.forward().attrs.Dtype("in_dtype")));
  builder.Emit(std::move(op));
}

}  // namespace
}  // namespace cast

void AddCastOp(OpRegistry& registry) {
  using namespace cast;
  registry.Add({.type = "cast",
                .doc = "X in another type. Floats round towards zero.",
                .inputs = {"X"},
                .outputs = {"Out"},
                .parse = [](const Attributes& attrs) { return std::any(attrs.Dtype("out_dtype")); },
                .infer_shape = InferShape,
                .flops = ConvertedElements,
                .touched = [](const OpContext& ctx, int /*slot*/) { return ConvertedElements(ctx); },
                .make_gradient = MakeGradient,
                .in_place = {{0, 0, /*broadcasts=*/true}},
                .early_rewrites = {DropIfIdle},
                .kernels = {{.dtype = std::nullopt, .run = CastCpu}}});
}

}  // namespace scull::core
