#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/scalar_math.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace increment {
namespace {

std::any Parse(const Attributes& attrs) {
  const double step = attrs.Double("step", 1);
  Require(std::abs(step) <= INT32_MAX, "the attribute step is {}; it must fit int32", step);
  return step;
}

void InferShape(ShapeContext& ctx) {
  ctx.RequireElements(0, 1);
  InferSameShape(ctx);
}

template <typename T>
void IncrementCpu(const KernelContext& ctx) {
  *ctx.Output<T>(0) = Plus(*ctx.Input<T>(0), static_cast<T>(ctx.params<double>()));
}

}  // namespace
}  // namespace increment

void AddIncrementOp(OpRegistry& registry) {
  using namespace increment;
  registry.Add({.type = "increment",
                .doc = "A counter plus a step.",
                .inputs = {"X"},
                .outputs = {"Out"},
                .parse = Parse,
                .infer_shape = InferShape,
                .in_place = {{0, 0}},
                .kernels = SCULL_NUMBER_KERNELS(IncrementCpu)});
}

}  // namespace scull::core
