// Turns each image into a sequence, with a row for each position of a sliding window.
#include "framework/op/op_registry.h"
#include "operators/rows.h"
#include "operators/typed_kernels.h"
#include "platform/arithmetic.h"

namespace scull::core {
namespace im2sequence {
namespace {

enum { kX, kRealSizes };
enum { kOutGrad = 1 };

using Pair = std::array<int64_t, 2>;  // Along the height, and the width.

struct Params {
  Pair kernel;
  Pair stride;
  Pair before;
  Pair after;
  Pair real_size_divisor;
};

// How many positions the window takes in each image.
using Plan = std::vector<Pair>;

std::any Parse(const Attributes& attrs) {
  const auto read = [&](const char* name, size_t count, int64_t least) {
    std::vector<int64_t> values = attrs.Ints(name, std::vector<int64_t>(count, least));
    Require(values.size() == count && std::ranges::min(values) >= least && std::ranges::max(values) <= INT32_MAX,
            "{} must be {} numbers of {} at least, which fit in 32 bits", name, count, least);
    return values;
  };
  const auto pair = [](const std::vector<int64_t>& values, int first = 0) {
    return Pair{values[first], values[first + 1]};
  };
  Require(attrs.Has("kernels"), "the attribute kernels is missing");
  const std::vector<int64_t> paddings = read("paddings", 4, 0);
  return Params{pair(read("kernels", 2, 1)), pair(read("strides", 2, 1)), pair(paddings), pair(paddings, 2),
                pair(read("out_stride", 2, 1))};
}

// `real_sizes` holds a height and a width for each image, or nothing.
TensorType MakePlan(ShapeContext& ctx, const std::vector<int64_t>& real_sizes) {
  const auto& params = ctx.params<Params>();
  const Shape& x = ctx.InputOfRank(kX, 4);
  Require(x[0] <= INT32_MAX, "there are {} images, which is too many; check the sizes", x[0]);
  TensorType{.shape = {x[1], params.kernel[0], params.kernel[1]}}.RequireValid();
  Plan plan(x[0]);
  Lod::Level offsets = {0};
  for (int64_t image = 0; image < x[0]; ++image) {
    for (int axis = 0; axis < 2; ++axis) {
      const int64_t size =
          real_sizes.empty() ? x[2 + axis] : CeilDiv(real_sizes[2 * image + axis], params.real_size_divisor[axis]);
      const int64_t padded = size + params.before[axis] + params.after[axis];
      plan[image][axis] = (padded - params.kernel[axis]) / params.stride[axis] + 1;
      Require(plan[image][axis] > 0, "the window is {} long but the padded image {}; it must fit", params.kernel[axis],
              padded);
    }
    TensorType{.shape = {x[0], plan[image][0], plan[image][1]}}.RequireValid();
    offsets.push_back(offsets.back() + plan[image][0] * plan[image][1]);
  }
  ctx.SetPlan(std::move(plan));
  return {.dtype = ctx.InputType(kX).dtype,
          .shape = {offsets.back(), x[1] * params.kernel[0] * params.kernel[1]},
          .lod = Lod({offsets})};
}

void InferShape(ShapeContext& ctx) {
  const int64_t images = ctx.InputOfRank(kX, 4)[0];
  std::vector<int64_t> real_sizes;
  if (images > 1) {  // Paddle ignores them for a lone image.
    ctx.RequireElements(kRealSizes, 2 * images);
    for (const double size : ctx.Doubles(kRealSizes)) real_sizes.push_back(Convert<int32_t>(size));
  }
  ctx.SetOutputType(0, MakePlan(ctx, real_sizes));
}

void InferGradShape(ShapeContext& ctx) {
  ctx.RequireElements(kOutGrad, MakePlan(ctx, {}).shape.numel());
  SetOutputLike(ctx, 0, kX);
}

// Calls visit(the offset in the sequences, the offset in the images) for each element that is not padding.
template <typename Visit>
void ForEachElement(const KernelContext& ctx, const Visit& visit) {
  const auto& params = ctx.params<Params>();
  const auto& plan = ctx.plan<Plan>();
  const Shape& x = ctx.InputShape(kX);
  int64_t next = 0;
  for (int64_t image = 0; image < x[0] && x[1] > 0; ++image) {
    for (int64_t position = 0; position < plan[image][0] * plan[image][1]; ++position) {
      const int64_t top = position / plan[image][1] * params.stride[0] - params.before[0];
      const int64_t left = position % plan[image][1] * params.stride[1] - params.before[1];
      for (int64_t plane = image * x[1]; plane < (image + 1) * x[1]; ++plane) {
        for (int64_t row = top; row < top + params.kernel[0]; ++row) {
          for (int64_t column = left; column < left + params.kernel[1]; ++column, ++next) {
            if (row >= 0 && row < x[2] && column >= 0 && column < x[3])
              visit(next, (plane * x[2] + row) * x[3] + column);
          }
        }
      }
    }
  }
}

template <typename T>
void ForwardCpu(const KernelContext& ctx) {
  const T* x = ctx.Input<T>(kX);
  T* out = ctx.Output<T>(0);
  std::fill_n(out, ctx.OutputShape(0).numel(), T{0});
  ForEachElement(ctx, [&](int64_t element, int64_t pixel) { out[element] = x[pixel]; });
}

template <typename T>
void BackwardCpu(const KernelContext& ctx) {
  const T* gradient = ctx.Input<T>(kOutGrad);
  T* out = ctx.Output<T>(0);
  std::fill_n(out, ctx.OutputShape(0).numel(), T{0});
  ForEachElement(ctx, [&](int64_t element, int64_t pixel) { out[pixel] += gradient[element]; });
}

}  // namespace
}  // namespace im2sequence

void AddIm2SequenceOps(OpRegistry& registry) {
  using namespace im2sequence;
  registry.Add({.type = "im2sequence",
                .doc = "Each image as a sequence of its windows.",
                .inputs = {"X", {"Y", kSizes}},
                .outputs = {"Out"},
                .parse = Parse,
                .infer_shape = InferShape,
                .flops = NoFlops,
                .touched = TouchesWhatItWrites,
                .gradient = "im2sequence_grad",
                .kernels = SCULL_FLOAT_KERNELS(ForwardCpu)});
  registry.Add({.type = "im2sequence_grad",
                .doc = "The gradient of im2sequence.",
                .inputs = {{"X", kShapeOnly}, "Out@GRAD"},
                .outputs = {"X@GRAD"},
                .parse = Parse,
                .infer_shape = InferGradShape,
                .flops = [](const OpContext& ctx) { return ctx.InputShape(1).numel(); },
                .kernels = SCULL_FLOAT_KERNELS(BackwardCpu)});
}

}  // namespace scull::core
