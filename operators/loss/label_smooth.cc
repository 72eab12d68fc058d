#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace label_smooth {
namespace {

enum { kX, kPrior };

std::any Parse(const Attributes& attrs) { return attrs.Float("epsilon", 0); }

void InferShape(ShapeContext& ctx) {
  const Shape& x = ctx.InputShape(kX);
  ctx.RequireElements(kPrior, x[x.ResolveAxis(-1)]);
  InferSameShape(ctx);
}

template <typename T>
void ForwardCpu(const KernelContext& ctx) {
  const float epsilon = ctx.params<float>();
  const int64_t classes = ctx.InputShape(kX).back();
  const T* x = ctx.Input<T>(kX);
  const T* prior = ctx.Input<T>(kPrior);
  T* out = ctx.Output<T>(0);
  for (int64_t start = 0, count = ctx.InputShape(kX).numel(); start < count; start += classes) {
    const T uniform = epsilon / static_cast<float>(classes);
    for (int64_t c = 0; c < classes; ++c) {
      out[start + c] = (1 - epsilon) * x[start + c] + (prior != nullptr ? epsilon * prior[c] : uniform);
    }
  }
}

template <typename T>
void BackwardCpu(const KernelContext& ctx) {
  const T kept = 1 - ctx.params<float>();
  std::transform(ctx.Input<T>(0), ctx.Input<T>(0) + ctx.InputShape(0).numel(), ctx.Output<T>(0),
                 [&](T gradient) { return kept * gradient; });
}

}  // namespace
}  // namespace label_smooth

void AddLabelSmoothOps(OpRegistry& registry) {
  using namespace label_smooth;
  registry.Add({.type = "label_smooth",
                .doc = "Mixes labels with epsilon of a prior, by default the uniform one.",
                .inputs = {"X", {"PriorDist", kOptional}},
                .outputs = {"Out"},
                .parse = Parse,
                .infer_shape = InferShape,
                .gradient = "label_smooth_grad",
                .in_place = {{kX, 0}},
                .kernels = SCULL_FLOAT_KERNELS(ForwardCpu)});
  registry.Add({.type = "label_smooth_grad",
                .doc = "The gradient of label_smooth.",
                .inputs = {"Out@GRAD"},
                .outputs = {"X@GRAD"},
                .parse = Parse,
                .infer_shape = InferSameShape,
                .in_place = {{0, 0}},
                .kernels = SCULL_FLOAT_KERNELS(BackwardCpu)});
}

}  // namespace scull::core
