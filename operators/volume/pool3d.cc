// Pooling of volumes.
#include <cmath>

#include "framework/op/op_registry.h"
#include "operators/scalar_math.h"
#include "operators/typed_kernels.h"
#include "operators/volume/volume.h"

namespace scull::core {
namespace pool3d {
namespace {

using namespace volume;

struct Params {
  Format format;
  WindowAttributes window;
  std::vector<int64_t> size;  // Of the window, or of the output if it is adaptive.
  bool is_max;
  bool is_adaptive;
  bool rounds_up;
  bool counts_padding;
};

// The voxels along one axis that an output covers, and what an average divides by.
struct Span {
  int64_t begin;
  int64_t end;
  int64_t divisor;
};

struct Plan {
  View in;
  View out;
  Window window;
};

std::any Parse(const Attributes& attrs) {
  const bool is_global = attrs.Bool("global_pooling", false);
  return Params{Format(attrs),
                WindowAttributes(attrs),
                is_global ? std::vector<int64_t>(3, 1) : ParseTriple(attrs, "ksize", 0, 1),
                attrs.Choice("pooling_type", {"max", "avg"}) == 0,
                is_global || attrs.Bool("adaptive", false),
                attrs.Bool("ceil_mode", false),
                !attrs.Bool("exclusive", true)};
}

void InferShape(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  const View in = params.format.ViewOf(ctx.InputOfRank(0, 5));
  Window window = params.window.Over(in, params.size);
  for (WindowAxis& axis : window) {
    Require(axis.dilation == 1, "dilated pooling is not supported; export the model with dilations of 1");
    const int64_t spare = axis.in + axis.pad_before + axis.pad_after - axis.kernel;
    axis.out = params.is_adaptive ? axis.kernel : (spare + (params.rounds_up ? axis.stride - 1 : 0)) / axis.stride + 1;
    Require(axis.out > 0, "the volume is {}, too small for the window; use a larger input", in.sizes);
  }
  const Shape out = params.format.ShapeOf({in.sizes[0], in.sizes[1], window[0].out, window[1].out, window[2].out});
  ctx.SetOutput(0, out);
  ctx.SetOutput(1, out, DataType::kInt32);
  ctx.SetPlan(Plan{in, params.format.ViewOf(out), window});
}

Span SpanOf(const Params& params, const WindowAxis& axis, int64_t index) {
  const int64_t begin = params.is_adaptive ? index * axis.in / axis.out : axis.Start(index);
  const int64_t end = params.is_adaptive ? CeilDiv((index + 1) * axis.in, axis.out)
                                         : std::min(begin + axis.kernel, axis.in + axis.pad_before);
  const Span inside{std::max<int64_t>(begin, 0), std::min(end, axis.in)};
  return {inside.begin, inside.end,
          params.counts_padding && !params.is_adaptive ? end - begin : inside.end - inside.begin};
}

template <typename T>
void PoolCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  const auto& plan = ctx.plan<Plan>();
  const View& in = plan.in;
  const auto pool_channel = [&](int64_t item, int64_t channel) {
    const T* x = ctx.Input<T>(0) + in.Offset({item, channel});
    ForEachIndex(plan.out.sizes.Axes(2, 5), [&](const Shape& index, int64_t /*position*/) {
      const std::array spans = {SpanOf(params, plan.window[0], index[0]), SpanOf(params, plan.window[1], index[1]),
                                SpanOf(params, plan.window[2], index[2])};
      T result = params.is_max ? std::numeric_limits<T>::lowest() : 0;
      int64_t found = -1;
      for (int64_t d = spans[0].begin; d < spans[0].end; ++d) {
        for (int64_t h = spans[1].begin; h < spans[1].end; ++h) {
          for (int64_t w = spans[2].begin; w < spans[2].end; ++w) {
            const T value = x[d * in.strides[2] + h * in.strides[3] + w * in.strides[4]];
            if (found < 0 || value > result) found = (d * in.sizes[3] + h) * in.sizes[4] + w;
            result = params.is_max ? Larger(value, result) : result + value;
          }
        }
      }
      const int64_t at = plan.out.Offset({item, channel, index[0], index[1], index[2]});
      ctx.Output<T>(0)[at] =
          params.is_max ? result : result / static_cast<T>(spans[0].divisor * spans[1].divisor * spans[2].divisor);
      if (ctx.HasOutput(1)) ctx.Output<int32_t>(1)[at] = static_cast<int32_t>(found);
    });
  };
  ctx.team().ParallelFor(in.sizes.Product(0, 2), 2 * static_cast<double>(in.sizes.Product(2, 5)),
                         [&](int64_t index, int64_t end) {
                           for (; index < end; ++index) pool_channel(index / in.sizes[1], index % in.sizes[1]);
                         });
}

}  // namespace
}  // namespace pool3d

void AddPool3dOps(OpRegistry& registry) {
  using namespace pool3d;
  for (const char* type : {"pool3d", "max_pool3d_with_index"}) {
    registry.Add({.type = type,
                  .doc = "The maximum or mean of each window of a volume, and where a maximum is.",
                  .inputs = {"X"},
                  .outputs = {"Out", {"Mask", kOptional}},
                  .parse = Parse,
                  .infer_shape = InferShape,
                  .flops = OneFlopAnElement<>,
                  .kernels = SCULL_FLOAT_KERNELS(PoolCpu)});
  }
}

}  // namespace scull::core
