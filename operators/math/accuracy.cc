#include "operators/math/accuracy.h"
#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/scalar_rank.h"

namespace scull::core {
namespace accuracy {
namespace {

void InferShape(ShapeContext& ctx) {
  ctx.RequireElements(kLabel, ctx.InputOfRank(kIndices, 2)[0]);
  const auto& scalar = ctx.params<Shape>();
  ctx.SetOutputType(kAccuracy, {DataType::kFloat32, scalar});
  for (const int slot : {kCorrect, kTotal}) ctx.SetOutputType(slot, {DataType::kInt32, scalar});
}

void AccuracyCpu(const KernelContext& ctx) {
  const int64_t total = ctx.InputShape(kIndices)[0];
  const int64_t guesses = ctx.InputShape(kIndices)[1];
  int64_t correct = 0;
  for (int64_t sample = 0; sample < total; ++sample) {
    const int64_t* row = ctx.Input<int64_t>(kIndices) + sample * guesses;
    if (std::find(row, row + guesses, ctx.Input<int64_t>(kLabel)[sample]) != row + guesses) ++correct;
  }
  *ctx.Output(kAccuracy) = static_cast<float>(correct) / static_cast<float>(std::max<int64_t>(total, 1));
  if (ctx.HasOutput(kCorrect)) *ctx.Output<int32_t>(kCorrect) = static_cast<int32_t>(correct);
  if (ctx.HasOutput(kTotal)) *ctx.Output<int32_t>(kTotal) = static_cast<int32_t>(total);
}

}  // namespace
}  // namespace accuracy

void AddAccuracyOp(OpRegistry& registry) {
  using namespace accuracy;
  registry.Add({.type = "accuracy",
                .doc = "The share of samples whose label is among the indices that top_k found.",
                .inputs = {"Indices", "Label", {"Out", kShapeOnly | kAnyType}},
                .outputs = {"Accuracy", {"Correct", kOptional}, {"Total", kOptional}},
                .resolve = ResolveScalarRank,
                .parse = [](const Attributes& attrs) { return std::any(ScalarShape(attrs)); },
                .infer_shape = InferShape,
                .flops = [](const OpContext& ctx) { return ctx.InputShape(kIndices).numel(); },
                .kernels = {{.dtype = DataType::kInt64, .run = AccuracyCpu}}});
}

}  // namespace scull::core
