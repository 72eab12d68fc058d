#include "operators/math/clip.h"
#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/cpu/broadcast_loop.h"
#include "operators/cpu/elementwise.h"
#include "operators/scalar_input.h"
#include "operators/stored_elements.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace clip {
namespace {

std::any Parse(const Attributes& attrs) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return Params{attrs.Double("min", -kInfinity), attrs.Double("max", kInfinity),
                attrs.Bool("scull.bounds_pass", false)};
}

void InferShape(ShapeContext& ctx) {
  ctx.RequireElements(kMin, 1);
  ctx.RequireElements(kMax, 1);
  InferSameType(ctx);
}

void InferGradShape(ShapeContext& ctx) {
  ctx.RequireElements(kOutGrad, ctx.InputShape(kX).numel());
  InferShape(ctx);
}

template <typename T>
struct Bounds {
  T low;
  T high;

  explicit Bounds(const KernelContext& ctx)
      : low(Read(ctx, kMin, ctx.params<Params>().min)), high(Read(ctx, kMax, ctx.params<Params>().max)) {
    Require(!(low > high), "min is {} and max is {}; min must not be the larger", low, high);
  }

  static T Read(const KernelContext& ctx, int slot, double attribute) {
    if (ctx.HasInput(slot) && ctx.InputType(slot).dtype == DataTypeOf<T>()) return *ctx.Input<T>(slot);
    const double bound = ScalarInputOr(ctx, slot, attribute);
    constexpr T kLargest = std::numeric_limits<T>::max();
    return std::is_integral_v<T> && bound >= static_cast<double>(kLargest) ? kLargest : Convert<T>(bound);
  }

  void Apply(int64_t count, const T* in, T* out) const {
    if constexpr (std::is_same_v<T, float>) {
      ApplyActivation({.low = low, .high = high}, count, in, out);
    } else {
      for (int64_t i = 0; i < count; ++i) out[i] = in[i] < low ? low : in[i] > high ? high : in[i];
    }
  }
};

template <typename T>
void ClipCpu(const KernelContext& ctx) {
  const Bounds<T> bounds(ctx);
  if (ctx.InputType(kX).form == Form::kSparseRows) {
    return SumRepeatedRows<T>(ctx, [&](T* row, int64_t length) { bounds.Apply(length, row, row); });
  }
  ParallelForElements(ctx.team(), ctx.OutputShape(0).numel(), kStreamedElementNs, [&](int64_t begin, int64_t end) {
    bounds.Apply(end - begin, ctx.Input<T>(kX) + begin, ctx.Output<T>(0) + begin);
  });
}

template <typename T>
void ClipGradCpu(const KernelContext& ctx) {
  const Bounds<T> bounds(ctx);
  const bool bounds_pass = ctx.params<Params>().bounds_pass;
  const T* x = ctx.Input<T>(kX);
  const T* gradient = ctx.Input<T>(kOutGrad);
  T* out = ctx.Output<T>(0);
  ParallelForElements(ctx.team(), ctx.OutputShape(0).numel(), kScalarElementNs, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const bool passes =
          bounds_pass ? x[i] >= bounds.low && x[i] <= bounds.high : x[i] > bounds.low && x[i] < bounds.high;
      out[i] = passes ? gradient[i] : 0;
    }
  });
}

}  // namespace
}  // namespace clip

void AddClipOps(OpRegistry& registry) {
  using namespace clip;
  constexpr unsigned kBound = kOptional | kAnyType;
  registry.Add({.type = "clip",
                .doc = "X clamped to [min, max].",
                .inputs = {{"X", kImage | kSparse}, {"Min", kBound}, {"Max", kBound}},
                .outputs = {{"Out", kImage}},
                .parse = Parse,
                .infer_shape = InferShape,
                .gradient = "clip_grad",
                .in_place = {{kX, 0}},
                .kernels = SCULL_NUMBER_KERNELS(ClipCpu)});
  registry.Add(
      {.type = "clip_grad",
       .doc = "The gradient of clip. Before Paddle 3 it is 0 at the bounds.",
       .inputs = {"X", {"Min", kBound}, {"Max", kBound}, "Out@GRAD"},
       .outputs = {"X@GRAD"},
       .resolve = [](OpDesc& op,
                     Release release) { op.attrs.Set("scull.bounds_pass", int64_t{release == Release::k3_3}); },
       .parse = Parse,
       .infer_shape = InferGradShape,
       .in_place = {{kOutGrad, 0}},
       .kernels = SCULL_FLOAT_KERNELS(ClipGradCpu)});
}

}  // namespace scull::core
