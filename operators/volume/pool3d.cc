// Pooling of volumes, and the rarer kinds of pooling of images, for which an image is a volume of depth 1.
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
  bool is_image;
  double power;                  // Of a power-average pool, or else 0.
  float phase;                   // Of a fractional pool's windows, or else 0.
  std::vector<int64_t> outputs;  // Of a fractional pool, whose `size` is 0 along an axis where the windows abut.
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

// Gives the attributes of an op on images a depth.
void ResolveImage(OpDesc& op, Release /*release*/) {
  op.attrs.Set("scull.is_image", int64_t{1});
  for (const std::string_view name : {"ksize", "strides", "paddings", "output_size"}) {
    std::vector<int64_t> values = op.attrs.Ints(name);
    if (values.empty()) continue;
    values.insert(values.begin(), values.size() / 2, name == "paddings" ? 0 : 1);
    op.attrs.Set(std::string(name), std::move(values));
  }
}

Params ParseWindow(const Attributes& attrs, std::vector<int64_t> size) {
  return {.format = Format(attrs),
          .window = WindowAttributes(attrs),
          .size = std::move(size),
          .rounds_up = attrs.Bool("ceil_mode", false),
          .counts_padding = !attrs.Bool("exclusive", true),
          .is_image = attrs.Bool("scull.is_image", false)};
}

std::any Parse(const Attributes& attrs) {
  const bool is_global = attrs.Bool("global_pooling", false);
  Params params = ParseWindow(attrs, is_global ? std::vector<int64_t>(3, 1) : ParseTriple(attrs, "ksize", 0, 1));
  params.is_max = attrs.Choice("pooling_type", {"max", "avg"}) == 0;
  params.is_adaptive = is_global || attrs.Bool("adaptive", false);
  return params;
}

std::any ParsePower(const Attributes& attrs) {
  Params params = ParseWindow(attrs, ParseTriple(attrs, "ksize", 0, 1));
  params.power = attrs.Double("norm_type", 0);
  params.is_max = params.power == HUGE_VAL;
  Require(params.power != 0, "norm_type is 0; it must be another power");
  return params;
}

std::any ParseFractional(const Attributes& attrs) {
  Params params = ParseWindow(attrs, ParseTriple(attrs, "ksize", 0, 0));
  params.is_max = true;
  params.phase = attrs.Float("random_u", 0);
  params.outputs = ParseTriple(attrs, "output_size", 0, 1);
  Require(params.phase > 0 && params.phase < 1, "random_u is {}; export the model with one between 0 and 1",
          params.phase);
  return params;
}

int64_t OutputsAlong(const Params& params, const WindowAxis& axis, int index) {
  if (params.phase != 0)
    return params.outputs[index] <= axis.in - std::max<int64_t>(axis.kernel - 1, 0) ? params.outputs[index] : 0;
  const int64_t spare = axis.in + axis.pad_before + axis.pad_after - axis.kernel;
  return params.is_adaptive ? axis.kernel : (spare + (params.rounds_up ? axis.stride - 1 : 0)) / axis.stride + 1;
}

void InferShape(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  const Shape& given = ctx.InputOfRank(0, params.is_image ? 4 : 5);
  const int depth = params.format.depth_axis();
  const View in = params.format.ViewOf(
      params.is_image ? Joined(Joined(given.Axes(0, depth), {1}), given.Axes(depth, given.rank())) : given);
  std::vector<int64_t> least_size = params.size;
  std::ranges::replace(least_size, 0, 1);
  Window window = params.window.Over(in, least_size);
  for (int index = 0; WindowAxis & axis : window) {
    Require(axis.dilation == 1, "dilated pooling is not supported; export the model with dilations of 1");
    axis.kernel = params.size[index];
    axis.out = OutputsAlong(params, axis, index++);
    Require(axis.out > 0, "its input is {}, too small for the window; use a larger input", given);
  }
  const Shape out = params.format.ShapeOf({in.sizes[0], in.sizes[1], window[0].out, window[1].out, window[2].out});
  const Shape declared = params.is_image ? Joined(out.Axes(0, depth), out.Axes(depth + 1, 5)) : out;
  ctx.SetOutput(0, declared);
  ctx.SetOutput(1, declared, DataType::kInt32);
  ctx.SetPlan(Plan{in, params.format.ViewOf(out), window});
}

// Graham's pseudo-random windows, in float32 as in Paddle.
Span FractionalSpan(float phase, const WindowAxis& axis, int64_t index) {
  const auto real = [](int64_t count) { return static_cast<float>(count); };
  const bool abuts = axis.kernel == 0;
  const float step = real(axis.in - axis.kernel) / real(std::max<int64_t>(axis.out - (abuts ? 0 : 1), 1));
  const int64_t least = axis.in / axis.out;
  if (abuts) phase *= std::min(real(least + 2) / step - 1, real(axis.in + 1 - least) / step - real(axis.out - 1));
  const auto start = [&](int64_t i) {
    return static_cast<int64_t>((real(i) + phase) * step) - static_cast<int64_t>(phase * step);
  };
  return {std::max<int64_t>(start(index), 0), std::min(abuts ? start(index + 1) : start(index) + axis.kernel, axis.in)};
}

Span SpanOf(const Params& params, const WindowAxis& axis, int64_t index) {
  if (params.phase != 0) return FractionalSpan(params.phase, axis, index);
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
            result = params.is_max
                         ? Larger(value, result)
                         : result + (params.power != 0 ? static_cast<T>(std::pow(value, params.power)) : value);
          }
        }
      }
      const int64_t at = plan.out.Offset({item, channel, index[0], index[1], index[2]});
      ctx.Output<T>(0)[at] = params.is_max ? result
                             : params.power != 0
                                 ? static_cast<T>(std::pow(result, 1 / params.power))
                                 : result / static_cast<T>(spans[0].divisor * spans[1].divisor * spans[2].divisor);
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
  const auto add = [&](std::string_view type, const char* doc, std::any (*parse)(const Attributes&)) {
    registry.Add({.type = std::string(type),
                  .doc = doc,
                  .inputs = {"X"},
                  .outputs = {"Out", {"Mask", kOptional}},
                  .resolve = type.ends_with("2d") ? ResolveImage : nullptr,
                  .parse = parse,
                  .infer_shape = InferShape,
                  .flops = OneFlopAnElement<>,
                  .kernels = SCULL_FLOAT_KERNELS(PoolCpu)});
  };
  for (const char* type : {"pool3d", "max_pool3d_with_index"})
    add(type, "The maximum or mean of each window of a volume, and where a maximum is.", Parse);
  for (const char* type : {"fractional_max_pool2d", "fractional_max_pool3d"})
    add(type, "The maximum of each of a given number of uneven windows, and where it is.", ParseFractional);
  add("lp_pool2d", "The p-norm of each window of an image.", ParsePower);
}

}  // namespace scull::core
