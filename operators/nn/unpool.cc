// Ops that put values back where windows took them from.

#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/index_walk.h"
#include "operators/rows.h"
#include "operators/typed_kernels.h"
#include "operators/window.h"

namespace scull::core {
namespace unpool {
namespace {

struct UnpoolParams {
  std::vector<int64_t> size;
  std::vector<int64_t> window;
  std::vector<int64_t> strides;
  std::vector<int64_t> paddings;
};

std::any ParseUnpool(const Attributes& attrs) {
  UnpoolParams params{attrs.Ints("output_size"), attrs.Ints("ksize"), attrs.Ints("strides"), attrs.Ints("paddings")};
  for (const std::vector<int64_t>& values : {params.window, params.strides, params.paddings})
    Require(std::ranges::all_of(values, [](int64_t value) { return value >= 0 && value <= 1 << 16; }),
            "ksize, strides and paddings must be from 0 to 65536");
  return params;
}

void InferUnpool(ShapeContext& ctx) {
  const auto& params = ctx.params<UnpoolParams>();
  Shape shape = ctx.InputShape(0);
  Require(shape.rank() == 4 || shape.rank() == 5, "X has {} dimensions; it must have 4 or 5", shape.rank());
  ctx.RequireShape(1, shape);
  IntegerInput::Check(ctx, 1, "Indices");
  const size_t axes = shape.rank() - 2;
  const bool has_size = params.size.size() >= axes && params.size.back() > 0;
  Require(has_size || std::min({params.window.size(), params.strides.size(), params.paddings.size()}) >= axes,
          "it needs output_size, or ksize, strides and paddings, with {} values", axes);
  for (size_t i = 0; i < axes; ++i) {
    int64_t& size = shape[static_cast<int>(2 + i)];
    size = has_size ? params.size[params.size.size() - axes + i]
                    : (size - 1) * params.strides[i] - 2 * params.paddings[i] + params.window[i];
  }
  ctx.SetOutput(0, shape);
}

template <typename T>
void UnpoolCpu(const KernelContext& ctx) {
  const Shape& x = ctx.InputShape(0);
  const int64_t from = x.Product(2, x.rank());
  const int64_t to = ctx.OutputShape(0).Product(2, x.rank());
  const IntegerInput places(ctx, 1);
  std::fill_n(ctx.Output<T>(0), ctx.OutputShape(0).numel(), 0);
  for (int64_t i = 0; i < x.numel(); ++i) {
    Require(places[i] >= 0 && places[i] < to,
            "Indices holds {}, and a channel of the output has {} elements; give the size that was pooled", places[i],
            to);
    ctx.Output<T>(0)[i / from * to + places[i]] = ctx.Input<T>(0)[i];
  }
}

struct FoldParams {
  WindowAxis y;
  WindowAxis x;
};

std::any ParseFold(const Attributes& attrs) {
  // Paddle lists the top, the left, the bottom and the right.
  std::vector<int64_t> pads = attrs.Ints("paddings", {0, 0});
  if (pads.size() == 4) std::swap(pads[1], pads[2]);
  const WindowParams window({{"strides", ParsePair(attrs, "strides", 1, 1)},
                             {"dilations", ParsePair(attrs, "dilations", 1, 1)},
                             {"paddings", pads}});
  const std::vector<int64_t> size = ParsePair(attrs, "output_sizes", 0, 1);
  const std::vector<int64_t> kernel = ParsePair(attrs, "kernel_sizes", 0, 1);
  FoldParams params{window.Along(0, size[0], kernel[0]), window.Along(1, size[1], kernel[1])};
  for (WindowAxis* axis : {&params.y, &params.x}) {
    axis->out = axis->Windows();
    Require(axis->out > 0, "the output is {} by {}, too small for the window", size[0], size[1]);
  }
  return params;
}

void InferFold(ShapeContext& ctx) {
  const auto& [y, x] = ctx.params<FoldParams>();
  const Shape& shape = ctx.InputOfRank(0, 3);
  Require(shape[1] % (y.kernel * x.kernel) == 0 && shape[2] == y.out * x.out,
          "X is {}; it must have a multiple of {} rows, and {} columns", shape, y.kernel * x.kernel, y.out * x.out);
  ctx.SetOutput(0, {shape[0], shape[1] / (y.kernel * x.kernel), y.in, x.in});
}

template <typename T>
void FoldCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<FoldParams>();
  const Shape& out = ctx.OutputShape(0);
  std::fill_n(ctx.Output<T>(0), out.numel(), 0);
  ForEachIndex({out.Product(0, 2), params.y.kernel, params.x.kernel, params.y.out, params.x.out},
               [&](const Shape& index, int64_t at) {
                 const int64_t y = params.y.Tap(index[3], index[1]);
                 const int64_t x = params.x.Tap(index[4], index[2]);
                 if (y >= 0 && y < out[2] && x >= 0 && x < out[3])
                   ctx.Output<T>(0)[(index[0] * out[2] + y) * out[3] + x] += ctx.Input<T>(0)[at];
               });
}

}  // namespace
}  // namespace unpool

void AddUnpoolOps(OpRegistry& registry) {
  using namespace unpool;
  for (const char* type : {"unpool", "unpool3d"}) {
    registry.Add({.type = type,
                  .doc = "Zeros, with each maximum back where max pooling found it.",
                  .inputs = {"X", {"Indices", kAnyType}},
                  .outputs = {"Out"},
                  .parse = ParseUnpool,
                  .infer_shape = InferUnpool,
                  .kernels = SCULL_FLOAT_KERNELS(UnpoolCpu)});
  }
  registry.Add({.type = "fold",
                .doc = "Adds the windows that unfold makes up to an image.",
                .inputs = {"X"},
                .outputs = {"Y"},
                .parse = ParseFold,
                .infer_shape = InferFold,
                .flops = OneFlopAnElement<>,
                .kernels = SCULL_FLOAT_KERNELS(FoldCpu)});
}

}  // namespace scull::core
