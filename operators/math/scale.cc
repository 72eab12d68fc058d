#include "framework/op_context.h"
#include "framework/op_registry.h"
#include "operators/cpu/elementwise.h"
#include "operators/math/stored_elements.h"
#include "operators/scalar_input.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace {

enum { kX, kScaleTensor, kBiasTensor };

struct Params {
  double scale;
  double bias;
  bool bias_after_scale;
};

std::any Parse(const Attributes& attrs) {
  return Params{attrs.Double("scale", 1), attrs.Double("bias", 0), attrs.Bool("bias_after_scale", true)};
}

void InferShape(ShapeContext& ctx) {
  ctx.RequireElements(kScaleTensor, 1);
  ctx.RequireElements(kBiasTensor, 1);
  InferSameType(ctx);
}

// For integers, the scale and bias are truncated first.
template <typename T>
void ScaleCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  const T scale = Convert<T>(ScalarInputOr(ctx, kScaleTensor, params.scale));
  const T bias = Convert<T>(ScalarInputOr(ctx, kBiasTensor, params.bias));
  const T offset = params.bias_after_scale ? bias : Times(scale, bias);
  const StoredElements<T> stored = PrepareStored<T>(ctx);
  ParallelForElements(ctx.team(), stored.count, kStreamedElementNs, [&](int64_t begin, int64_t end) {
    if constexpr (std::is_same_v<T, float>) {
      ApplyRamp({.slope = scale, .offset = offset}, end - begin, stored.in + begin, stored.out + begin);
    } else {
      for (int64_t i = begin; i < end; ++i) stored.out[i] = Plus(Times(scale, stored.in[i]), offset);
    }
  });
}

}  // namespace

void AddScaleOp(OpRegistry& registry) {
  registry.Add(
      {.type = "scale",
       .doc = "scale * X + bias, or scale * (X + bias).",
       .inputs = {{"X", kImage | kSparse}, {"ScaleTensor", kOptional | kAnyType}, {"BiasTensor", kOptional | kAnyType}},
       .outputs = {{"Out", kImage}},
       .parse = Parse,
       .infer_shape = InferShape,
       .in_place = {{kX, 0}},
       .kernels = SCULL_ALL_KERNELS(ScaleCpu)});
}

}  // namespace scull::core
