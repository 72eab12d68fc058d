#include "operators/cpu/softmax.h"
#include "framework/op/tile_rule.h"

#include <cmath>

#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/cpu/broadcast_loop.h"
#include "operators/cpu/lines.h"
#include "operators/typed_kernels.h"
#include "platform/memory/scratch.h"

namespace scull::core {
namespace softmax {
namespace {

enum { kOut, kOutGrad };

std::any ParseAxis(const Attributes& attrs) { return attrs.Int("axis", -1); }

void InferShape(ShapeContext& ctx) {
  ctx.SetPlan(Lines::Along(ctx.InputShape(0), ctx.params<int64_t>()).WithoutEmpty());
  InferSameShape(ctx);
}

void InferGradShape(ShapeContext& ctx) {
  ctx.RequireElements(kOutGrad, ctx.InputShape(kOut).numel());
  InferShape(ctx);
}

SoftmaxShape ShapeOf(const Lines& lines) {
  return {lines.count / std::max<int64_t>(lines.stride, 1), lines.length, lines.stride};
}

template <typename T>
void SoftmaxCpu(const KernelContext& ctx) {
  Softmax(ctx.team(), ShapeOf(ctx.plan<Lines>()), ctx.Input<T>(0), ctx.Output<T>(0), nullptr);
}

constexpr TileRule kTiles{
    .grain = [](const OpContext& ctx) { return ctx.plan<Lines>().length * ctx.plan<Lines>().stride; },
    .reads = SameElements,
    .run =
        [](const KernelContext& ctx, Tile tile) {
          SoftmaxShape shape = ShapeOf(ctx.plan<Lines>());
          shape.outer = tile.size() / (shape.classes * shape.inner);
          Softmax(ctx.team(), shape, ctx.Input(0) + tile.begin, ctx.Output(0) + tile.begin, nullptr);
        }};

template <typename T>
void LogSoftmaxCpu(const KernelContext& ctx) {
  const auto& lines = ctx.plan<Lines>();
  const Scratch<T> log_sums(2 * lines.count);
  Softmax(ctx.team(), ShapeOf(lines), ctx.Input<T>(0), ctx.Output<T>(0), log_sums.data());
  ForEachLine(ctx.team(), lines, kScalarElementNs, [&](int64_t line) {
    const Line<const T> x = lines.Of(ctx.Input<T>(0), line);
    const Line<T> out = lines.Of(ctx.Output<T>(0), line);
    const T largest = log_sums.data()[2 * line];
    const T log_sum = log_sums.data()[2 * line + 1];
    for (int64_t i = 0; i < lines.length; ++i) out[i] = std::max<T>(x[i] - largest, kSoftmaxFloor) - log_sum;
  });
}

template <typename T, bool IsLog>
void GradCpu(const KernelContext& ctx) {
  const auto& lines = ctx.plan<Lines>();
  ForEachLine(ctx.team(), lines, (IsLog ? 5 : 2) * kScalarElementNs, [&](int64_t line) {
    const Line<const T> y = lines.Of(ctx.Input<T>(kOut), line);
    const Line<const T> gradient = lines.Of(ctx.Input<T>(kOutGrad), line);
    const Line<T> out = lines.Of(ctx.Output<T>(0), line);
    double total = 0;
    for (int64_t i = 0; i < lines.length; ++i) total += IsLog ? gradient[i] : gradient[i] * y[i];
    const T sum = total;
    for (int64_t i = 0; i < lines.length; ++i)
      out[i] = IsLog ? gradient[i] - std::exp(y[i]) * sum : (gradient[i] - sum) * y[i];
  });
}

template <bool IsLog>
void AddWithGradient(OpRegistry& registry, const std::string& type, const char* doc,
                     const std::vector<Kernel>& kernels) {
  registry.Add({.type = type,
                .doc = doc,
                .inputs = {"X"},
                .outputs = {"Out"},
                .parse = ParseAxis,
                .infer_shape = InferShape,
                .flops = [](const OpContext& ctx) { return 5 * ctx.InputShape(0).numel(); },
                .gradient = type + "_grad",
                .in_place = IsLog ? std::vector<InPlace>() : std::vector<InPlace>{{0, 0}},
                .tiles = IsLog ? nullptr : &kTiles,
                .kernels = kernels});
  registry.Add(
      {.type = type + "_grad",
       .doc = "The gradient of " + type + ".",
       .inputs = {"Out", "Out@GRAD"},
       .outputs = {"X@GRAD"},
       .parse = ParseAxis,
       .infer_shape = InferGradShape,
       .flops = [](const OpContext& ctx) { return 4 * ctx.InputShape(kOut).numel(); },
       .in_place = {{kOutGrad, 0}},
       .kernels = {{.run = GradCpu<float, IsLog>}, {.dtype = DataType::kFloat64, .run = GradCpu<double, IsLog>}}});
}

}  // namespace
}  // namespace softmax

void AddSoftmaxOps(OpRegistry& registry) {
  using namespace softmax;
  AddWithGradient<false>(registry, "softmax", "exp(X), scaled to sum to 1 along an axis.",
                         SCULL_FLOAT_KERNELS(SoftmaxCpu));
  AddWithGradient<true>(registry, "log_softmax", "The logarithm of softmax.", SCULL_FLOAT_KERNELS(LogSoftmaxCpu));
}

}  // namespace scull::core
