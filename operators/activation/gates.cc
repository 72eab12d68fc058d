// Activations that make one channel of several.
#include <cmath>

#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/cpu/lines.h"
#include "operators/cpu/unary.h"
#include "operators/index_walk.h"
#include "operators/scalar_math.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace gates {
namespace {

struct MaxoutParams {
  int64_t groups;
  int64_t axis;
};

void InferMaxout(ShapeContext& ctx) {
  const auto [groups, along] = ctx.params<MaxoutParams>();
  Shape shape = ctx.InputOfRank(0, 4);
  const int axis = shape.ResolveAxis(along);
  Require(groups > 0 && shape[axis] % groups == 0, "X has {} channels; they must be a multiple of the {} groups",
          shape[axis], groups);
  shape[axis] /= groups;
  ctx.SetPlan(Lines{shape.numel(), groups, shape.Product(axis + 1, 4)});
  ctx.SetOutput(0, shape);
}

template <typename T>
void MaxoutCpu(const KernelContext& ctx) {
  const auto& lines = ctx.plan<Lines>();
  ForEachLine(ctx.team(), lines, 1, [&](int64_t line) {
    const Line<const T> x = lines.Of(ctx.Input<T>(0), line);
    T largest = x[0];
    for (int64_t i = 1; i < lines.length; ++i) largest = Larger(largest, x[i]);
    ctx.Output<T>(0)[line] = largest;
  });
}

void InferSwiglu(ShapeContext& ctx) {
  Shape shape = ctx.InputShape(0);
  ctx.RequireShape(1, shape);
  if (!ctx.HasInput(1)) {
    int64_t& width = shape[shape.ResolveAxis(-1)];
    Require(width % 2 == 0, "X has {} columns and there is no Y; they must be even, to be cut in two", width);
    width /= 2;
  }
  ctx.SetOutput(0, shape);
}

template <typename T>
void SwigluCpu(const KernelContext& ctx) {
  const Shape& shape = ctx.OutputShape(0);
  const Lines rows = Lines::Along(shape, -1).WithoutEmpty();
  const int64_t stride = ctx.HasInput(1) ? rows.length : 2 * rows.length;
  ForEachLine(ctx.team(), rows, 2, [&](int64_t row) {
    const T* gate = ctx.Input<T>(0) + row * stride;
    const T* value = ctx.HasInput(1) ? ctx.Input<T>(1) + row * stride : gate + rows.length;
    T* out = ctx.Output<T>(0) + row * rows.length;
    if constexpr (std::is_same_v<T, float>) {
      ApplyFunction(VectorFunction::kSwish, 1, rows.length, gate, out);
    } else {
      std::transform(gate, gate + rows.length, out, [](T x) { return x / (1 + std::exp(-x)); });
    }
    for (int64_t i = 0; i < rows.length; ++i) out[i] *= value[i];
  });
}

}  // namespace
}  // namespace gates

void AddGateOps(OpRegistry& registry) {
  using namespace gates;
  registry.Add({.type = "maxout",
                .doc = "The largest of each few neighbouring channels.",
                .inputs = {"X"},
                .outputs = {"Out"},
                .parse =
                    [](const Attributes& attrs) {
                      return std::any(MaxoutParams{attrs.Int("groups", 1), attrs.Int("axis", 1)});
                    },
                .infer_shape = InferMaxout,
                .flops = OneFlopAnElement<>,
                .kernels = SCULL_FLOAT_KERNELS(MaxoutCpu)});
  registry.Add({.type = "swiglu",
                .doc = "silu(X) * Y. Without Y, they are the two halves of each row of X.",
                .inputs = {"X", {"Y", kOptional}},
                .outputs = {"Out"},
                .infer_shape = InferSwiglu,
                .kernels = SCULL_FLOAT_KERNELS(SwigluCpu)});
}

}  // namespace scull::core
