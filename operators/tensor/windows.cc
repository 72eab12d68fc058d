// Ops that copy windows of a tensor, which may overlap, or add them up again.
#include <numeric>

#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/cpu/strided_copy.h"
#include "operators/index_walk.h"
#include "operators/scalar_math.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace windows {
namespace {

// A strided view of the input, in the output's shape.
struct Reading {
  Shape strides;
  int64_t start = 0;
};

void ReadCpu(const KernelContext& ctx) {
  const auto& reading = ctx.plan<Reading>();
  const Shape& sizes = ctx.OutputShape(0);
  const size_t bytes = SizeOf(ctx.KernelDtype());
  if (sizes.numel() > 0)
    StridedCopy(ctx.team(), sizes, bytes, ctx.Input<char>(0) + reading.start * bytes, reading.strides,
                ctx.Output<void>(0), PlainStrides(sizes));
}

struct CropParams {
  std::vector<int64_t> sizes;  // -1 for all that is left.
  std::vector<int64_t> starts;
};

void InferCrop(ShapeContext& ctx) {
  const auto& params = ctx.params<CropParams>();
  Shape shape = ctx.InputShape(0);
  Require(std::ssize(params.sizes) == shape.rank() &&
              (params.starts.empty() || params.starts.size() == params.sizes.size()),
          "shape and offsets must each have {} values", shape.rank());
  Reading reading{PlainStrides(shape)};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t start = params.starts.empty() ? 0 : params.starts[axis];
    const int64_t size = params.sizes[axis];
    Require(start >= 0 && start <= shape[axis] && size >= -1 && size <= shape[axis] - start,
            "it takes {} elements from {} on, of {}; they must lie within X", size, start, shape[axis]);
    shape[axis] = size < 0 ? shape[axis] - start : size;
    reading.start += start * reading.strides[axis];
  }
  ctx.SetPlan(reading);
  ctx.SetOutput(0, shape);
}

struct FrameParams {
  int64_t length;
  int64_t hop;
  bool is_first_axis;  // The frames are then [count, length, ...], and otherwise [..., length, count].
};

std::any ParseFrames(const Attributes& attrs) {
  const int64_t axis = attrs.Int("axis", -1);
  const FrameParams params{attrs.Int("frame_length", 1), attrs.Int("hop_length", 1), axis == 0};
  Require(params.length > 0 && params.hop > 0 && params.hop <= INT32_MAX && (axis == 0 || axis == -1),
          "frame_length and hop_length must be positive, and the axis 0 or -1");
  return params;
}

// Where the frames lie in a signal of this shape.
Shape FrameStrides(const Shape& signal, const FrameParams& params) {
  const Shape strides = PlainStrides(signal);
  return params.is_first_axis ? Joined({signal[0] > params.hop ? params.hop * strides[0] : 0}, strides)
                              : Joined(strides, {params.hop});
}

void InferFrames(ShapeContext& ctx) {
  const auto& params = ctx.params<FrameParams>();
  Shape shape = ctx.InputShape(0);
  int64_t& samples = shape[shape.ResolveAxis(params.is_first_axis ? 0 : -1)];
  Require(samples >= params.length, "the signal has {} samples; it must have the {} of a frame at least", samples,
          params.length);
  const Shape count{1 + (std::exchange(samples, params.length) - params.length) / params.hop};
  ctx.SetPlan(Reading{FrameStrides(ctx.InputShape(0), params)});
  ctx.SetOutput(0, params.is_first_axis ? Joined(count, shape) : Joined(shape, count));
}

void InferOverlapAdd(ShapeContext& ctx) {
  const auto& params = ctx.params<FrameParams>();
  const Shape& x = ctx.InputShape(0);
  Require(x.rank() >= 2 && x.numel() > 0, "X is {}; it must have frames", x);
  const int64_t count = params.is_first_axis ? x[0] : x.back();
  TensorType{.shape = {count, params.hop}}.RequireValid();
  Shape signal = params.is_first_axis ? x.Axes(1, x.rank()) : x.Axes(0, x.rank() - 1);
  signal[params.is_first_axis ? 0 : signal.rank() - 1] += (count - 1) * params.hop;
  ctx.SetOutput(0, signal);
  ctx.SetPlan(Reading{FrameStrides(signal, params)});
}

template <typename T>
void OverlapAddCpu(const KernelContext& ctx) {
  const Shape& strides = ctx.plan<Reading>().strides;
  T* out = ctx.Output<T>(0);
  std::fill_n(out, ctx.OutputShape(0).numel(), 0);
  ForEachIndex(ctx.InputShape(0), [&](const Shape& index, int64_t at) {
    T& sum = out[std::inner_product(index.begin(), index.end(), strides.begin(), int64_t{0})];
    sum = Plus(sum, ctx.Input<T>(0)[at]);
  });
}

struct ShiftParams {
  int64_t frames;  // Of each video.
  float share;     // Of the channels, that moves each way.
  bool is_nhwc;
};

void InferTemporalShift(ShapeContext& ctx) {
  const auto& params = ctx.params<ShiftParams>();
  const int64_t images = ctx.InputOfRank(0, 4)[0];
  Require(params.frames > 0 && images % params.frames == 0,
          "X has {} images; they must be a multiple of seg_num, which is {}", images, params.frames);
  Require(params.share >= 0 && params.share <= 0.5, "shift_ratio is {}; it must be from 0 to 0.5", params.share);
  InferSameShape(ctx);
}

template <typename T>
void TemporalShiftCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<ShiftParams>();
  const Shape& x = ctx.InputShape(0);
  const int64_t channels = x[params.is_nhwc ? 3 : 1];
  const int64_t image = x.Product(1, 4);
  const int64_t plane = params.is_nhwc ? 1 : x.Product(2, 4);
  const auto after = [&](float share) {
    return std::min(static_cast<int64_t>(static_cast<float>(channels) * share), channels) * plane;
  };
  const std::array<int64_t, 4> ends = {0, after(params.share), after(2 * params.share), channels * plane};
  for (int64_t start = 0; start < x.numel(); start += channels * plane) {
    for (const int part : {0, 1, 2}) {
      const int64_t step = std::array{-1, 1, 0}[part];
      const int64_t frame = start / image % params.frames + step;
      T* out = ctx.Output<T>(0) + start + ends[part];
      const int64_t count = ends[part + 1] - ends[part];
      frame >= 0 && frame < params.frames ? std::copy_n(ctx.Input<T>(0) + start + ends[part] + step * image, count, out)
                                          : std::fill_n(out, count, 0);
    }
  }
}

}  // namespace
}  // namespace windows

void AddWindowOps(OpRegistry& registry) {
  using namespace windows;
  registry.Add({.type = "crop_tensor",
                .doc = "A box of X.",
                .inputs = {"X"},
                .outputs = {"Out"},
                .attribute_inputs = {{"ShapeTensor", "shape"},
                                     {"Shape", "shape"},
                                     {"OffsetsTensor", "offsets"},
                                     {"Offsets", "offsets"}},
                .parse =
                    [](const Attributes& attrs) {
                      return std::any(CropParams{attrs.Ints("shape"), attrs.Ints("offsets")});
                    },
                .infer_shape = InferCrop,
                .flops = NoFlops,
                .touched = TouchesWhatItWrites,
                .kernels = {{.dtype = std::nullopt, .run = ReadCpu}}});
  registry.Add({.type = "frame",
                .doc = "Cuts a signal into frames, which may overlap.",
                .inputs = {"X"},
                .outputs = {"Out"},
                .parse = ParseFrames,
                .infer_shape = InferFrames,
                .flops = NoFlops,
                .touched = TouchesWhatItWrites,
                .kernels = {{.dtype = std::nullopt, .run = ReadCpu}}});
  registry.Add({.type = "overlap_add",
                .doc = "Adds frames up to a signal.",
                .inputs = {"X"},
                .outputs = {"Out"},
                .parse = ParseFrames,
                .infer_shape = InferOverlapAdd,
                .kernels = SCULL_NUMBER_KERNELS(OverlapAddCpu)});
  registry.Add({.type = "temporal_shift",
                .doc = "Takes some channels from a video's frame before, and some from the next.",
                .inputs = {"X"},
                .outputs = {"Out"},
                .parse =
                    [](const Attributes& attrs) {
                      return std::any(ShiftParams{attrs.Int("seg_num", 1), attrs.Float("shift_ratio", 0.25),
                                                  attrs.Choice("data_format", {"NCHW", "NHWC"}) == 1});
                    },
                .infer_shape = InferTemporalShift,
                .flops = NoFlops,
                .kernels = SCULL_FLOAT_KERNELS(TemporalShiftCpu)});
}

}  // namespace scull::core
