// The Kullback-Leibler divergence.
#include <cmath>

#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/scalar_rank.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace divergence {
namespace {

enum Reduction { kMean, kNone, kSum, kBatchMean };

struct Params {
  Reduction reduction;
  bool has_log_targets;
  Shape scalar;
};

std::any Parse(const Attributes& attrs) {
  return Params{static_cast<Reduction>(attrs.Choice("reduction", {"mean", "none", "sum", "batchmean"})),
                attrs.Bool("log_target", false), ScalarShape(attrs)};
}

void InferShape(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  ctx.RequireShape(1, ctx.InputShape(0));
  ctx.SetOutput(0, params.reduction == kNone ? ctx.InputShape(0) : params.scalar);
}

template <typename T>
void DivergenceCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  const Shape& shape = ctx.InputShape(0);
  double sum = 0;
  for (int64_t i = 0; i < shape.numel(); ++i) {
    const T x = ctx.Input<T>(0)[i];
    const T target = ctx.Input<T>(1)[i];
    const T loss = params.has_log_targets ? std::exp(target) * (target - x)
                   : target <= 0          ? 0
                                          : target * (std::log(target) - x);
    if (params.reduction == kNone) ctx.Output<T>(0)[i] = loss;
    sum += loss;
  }
  const int64_t divisor = params.reduction == kMean                            ? shape.numel()
                          : params.reduction == kBatchMean && shape.rank() > 0 ? shape[0]
                                                                               : 1;
  if (params.reduction != kNone) *ctx.Output<T>(0) = static_cast<T>(sum / static_cast<double>(divisor));
}

}  // namespace
}  // namespace divergence

void AddDivergenceOp(OpRegistry& registry) {
  using namespace divergence;
  registry.Add({.type = "kldiv_loss",
                .doc = "Target * (log(Target) - X), and its mean or sum.",
                .inputs = {"X", "Target"},
                .outputs = {"Loss"},
                .resolve = ResolveScalarRank,
                .parse = Parse,
                .infer_shape = InferShape,
                .kernels = SCULL_FLOAT_KERNELS(DivergenceCpu)});
}

}  // namespace scull::core
