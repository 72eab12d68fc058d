#include <cmath>

#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/cpu/conv/conv_tile.h"
#include "operators/cpu/conv/convolution.h"
#include "operators/cpu/narrow/narrow_conv.h"
#include "operators/narrow_layer.h"
#include "operators/nn/conv.h"
#include "operators/packed_kernels.h"
#include "platform/memory/scratch.h"

namespace scull::core {
namespace convolution {
namespace {

// Only Paddle's oneDNN kernels read Bias, and they read ResidualData only under an attribute that Parse refuses.
void Resolve(OpDesc& op, Release /*release*/) {
  if (!op.attrs.Bool("use_mkldnn", false) || op.type.ends_with("_grad")) op.inputs.erase("Bias");
  op.inputs.erase("ResidualData");
  op.inputs.erase("FusedBranches");
  op.inputs.erase("FusedScales");
}

std::any Parse(const Attributes& attrs) {
  for (const char* name : {"fuse_relu", "fuse_brelu", "fuse_residual_connection", "fuse_relu_before_depthwise_conv"}) {
    Require(!attrs.Bool(name, false), "the attribute {} is not supported; export the model without Paddle's fusions",
            name);
  }
  Params params{WindowParams(attrs), attrs.Int("groups", 1), ParsePair(attrs, "output_size", 0, 0),
                ParsePair(attrs, "output_padding", 0, 0)};
  Require(params.groups >= 1, "the attribute groups is {}; it must be positive", params.groups);
  return params;
}

void SizeOutput(ConvGeometry& conv) {
  for (WindowAxis* axis : {&conv.y, &conv.x}) {
    axis->out = axis->Windows();
    Require(axis->out > 0 && axis->in > 0,
            "the image is {} by {}, too small for a window of {} by {}; use a larger input", conv.y.in, conv.x.in,
            conv.y.extent(), conv.x.extent());
  }
}

void SizeTransposedOutput(const Params& params, ConvGeometry& conv) {
  for (const int i : {0, 1}) {
    WindowAxis& axis = i == 0 ? conv.y : conv.x;
    const int64_t least = (axis.in - 1) * axis.stride - axis.pad_before - axis.pad_after + axis.extent();
    const int64_t most = least + std::max(axis.stride, axis.dilation) - 1;
    axis.out = params.output_size[i] > 0 ? params.output_size[i] : least + params.output_padding[i];
    Require(axis.out > 0 && axis.in > 0, "the image is {} by {}, which leaves no output; use a larger input", conv.y.in,
            conv.x.in);
    Require(axis.out >= least && axis.out <= most, "an output size of {} is asked for; it must be from {} to {}",
            axis.out, least, most);
  }
}

// Sets the plan, and returns the output's shape.
Shape Plan(ShapeContext& ctx, bool transposed) {
  const auto& params = ctx.params<Params>();
  const ImageSize in = params.window.format.SizeOf(ctx.InputOfRank(kInput, 4));
  const Shape& filter = ctx.InputOfRank(kFilter, 4);
  Require(filter.numel() > 0, "Filter is empty; it must have weights");
  Require(filter[0] % params.groups == 0, "Filter's first size, {}, must be a multiple of the {} groups", filter[0],
          params.groups);
  const int64_t filter_inputs = transposed ? filter[0] : filter[1] * params.groups;
  Require(in.channels == filter_inputs, "Input has {} channels but Filter is for {}; they must be equal", in.channels,
          filter_inputs);
  ConvGeometry conv{.batch = in.batch,
                    .in_channels = in.channels,
                    .out_channels = transposed ? filter[1] * params.groups : filter[0],
                    .groups = params.groups,
                    .y = params.window.Along(0, in.height, filter[2]),
                    .x = params.window.Along(1, in.width, filter[3]),
                    .transposed = transposed,
                    .precision = ctx.constants().precision(),
                    .is_direct = ctx.constants().choice && ctx.constants().choice->is_direct};
  transposed ? SizeTransposedOutput(params, conv) : SizeOutput(conv);
  ctx.SetPlan(conv);
  return params.window.format.ShapeOf({conv.batch, conv.out_channels, conv.y.out, conv.x.out});
}

template <bool Transposed>
void InferShape(ShapeContext& ctx) {
  const Shape output = Plan(ctx, Transposed);
  const int64_t channels = ctx.plan<ConvGeometry>().out_channels;
  for (const int slot : {kBias, kFusedBias}) ctx.RequireElements(slot, channels);
  Require(!ctx.HasInput(kFusedNorm) || ctx.InputCount(kFusedNorm) == kNormTensors, "FusedNorm must have four tensors");
  for (int i = 0; i < ctx.InputCount(kFusedNorm); ++i) {
    Require(ctx.InputShape(kFusedNorm, i).numel() == channels, "FusedNorm must have one value a channel");
  }
  for (const int slot : {kFusedScale, kFusedShift, kFusedOutScale, kFusedOutShift}) ctx.RequireElements(slot, 1);
  if (!Transposed) ctx.RequireShape(kFusedResidual, output);
  ctx.SetOutput(0, output);
}

template <bool Transposed>
void InferGradientShape(ShapeContext& ctx) {
  ctx.RequireShape(kOutputGradient, Plan(ctx, Transposed));
  ctx.SetOutput(kInputGradient, ctx.InputShape(kInput));
  ctx.SetOutput(kFilterGradient, ctx.InputShape(kFilter));
}

template <typename T>
T NumberOr(const KernelContext& ctx, int slot, T fallback) {
  return ctx.HasInput(slot) ? *ctx.Input<T>(slot) : fallback;
}

// What a bias and a batch norm make of an output channel's sum.
template <typename T>
struct ChannelLine {
  // The norm's four tensors are in `slot`, from `first` on.
  void Normalize(const KernelContext& ctx, int slot, int first, int64_t channel, T epsilon) {
    const auto norm = [&](int tensor) { return ctx.Input<T>(slot, first + tensor)[channel]; };
    scale = norm(kNormScale) / std::sqrt(norm(kNormVariance) + epsilon);
    bias = norm(kNormBias) + (bias - norm(kNormMean)) * scale;
  }

  T scale = 1;
  T bias = 0;
};

// Makes `merged` the sum of all the scaled filters, which leaves nothing to scale.
template <typename T>
void MergeBranches(const KernelContext& ctx, T* scales, T* biases, T* merged) {
  const auto& conv = ctx.plan<ConvGeometry>();
  const int64_t depth = conv.group_inputs() * conv.window();
  for (int64_t c = 0; c < conv.out_channels; ++c) {
    T* const sums = merged + c * depth;
    const T own_scale = std::exchange(scales[c], 1);
    for (int64_t i = 0; i < depth; ++i) sums[i] = ctx.Input<T>(kFilter)[c * depth + i] * own_scale;
    int next = 0;
    for (const Branch& branch : ctx.params<Params>().branches) {
      const Shape& shape = ctx.InputShape(kFusedBranches, next);
      const T* weight = ctx.Input<T>(kFusedBranches, next++) + c * shape.Product(1, 4);
      ChannelLine<T> line{.bias = branch.has_bias ? ctx.Input<T>(kFusedBranches, next++)[c] : 0};
      if (branch.has_norm)
        line.Normalize(ctx, kFusedBranches, std::exchange(next, next + kNormTensors), c, branch.epsilon);
      biases[c] += line.bias;
      for (int64_t row = 0; row < shape[1] * shape[2]; ++row) {
        T* to = sums + row / shape[2] * conv.window() + (branch.top + row % shape[2]) * conv.x.kernel + branch.left;
        for (int64_t x = 0; x < shape[3]; ++x) to[x] += *weight++ * line.scale;
      }
    }
  }
}

template <typename T>
void PackCpu(const KernelContext& ctx, Memory& packed) {
  const auto& conv = ctx.plan<ConvGeometry>();
  const Scratch<T> scales(conv.out_channels);
  const Scratch<T> biases(conv.out_channels);
  for (int64_t c = 0; c < conv.out_channels; ++c) {
    ChannelLine<T> line;
    for (const int slot : {kBias, kFusedBias}) line.bias += ctx.HasInput(slot) ? ctx.Input<T>(slot)[c] : 0;
    if (ctx.HasInput(kFusedNorm)) line.Normalize(ctx, kFusedNorm, 0, c, ctx.epilogue_constants().epsilon);
    scales.data()[c] = line.scale * NumberOr<T>(ctx, kFusedScale, 1);
    biases.data()[c] = line.bias * NumberOr<T>(ctx, kFusedScale, 1) + NumberOr<T>(ctx, kFusedShift, 0);
  }
  const bool has_branches = !ctx.params<Params>().branches.empty();
  const Memory merged = has_branches ? Memory(ctx.InputType(kFilter).bytes()) : Memory();
  if (has_branches) MergeBranches(ctx, scales.data(), biases.data(), merged.data<T>());
  const T* filter = has_branches ? merged.data<T>() : ctx.Input<T>(kFilter);
  if constexpr (std::is_same_v<T, float>) {
    if (conv.precision != Precision::kFloat32) {
      const TensorView weights{ctx.InputType(kFilter), filter};
      return PackNarrowLayer(ctx, {conv, weights, kFusedScales}, scales.data(), biases.data(), packed);
    }
  }
  ChooseConvKernel<T>(conv).pack(ctx.team(), conv, {filter, scales.data(), biases.data()}, packed);
}

bool GainsFromExpanding(const OpContext& ctx) {
  return ctx.KernelDtype() == DataType::kFloat32 && ctx.plan<ConvGeometry>().GainsFromExpanding();
}

void ExpandCpu(const KernelContext& ctx, Memory& expanded) {
  ExpandDenseConv(ctx.team(), ctx.plan<ConvGeometry>(), ctx.packed(), expanded);
}

// The activation followed by scale * y + shift. The scale must be finite, and not 0.
Activation Rescaled(const Activation& activation, float scale, float shift) {
  if (activation.IsSmooth()) return {.slope = scale, .curve = activation.curve, .shift = shift};
  const float added = activation.IsGated() ? 0 : shift;
  return {.slope = activation.slope * scale,
          .offset = activation.offset * scale + added,
          .low = (scale > 0 ? activation.low : activation.high) * scale + added,
          .high = (scale > 0 ? activation.high : activation.low) * scale + added,
          .curve = activation.curve,
          .shift = activation.IsGated() ? activation.shift * scale + shift : 0};
}

// Calls `convolve` for a tile of the output. Rescaling joins the activation where that can say both, and otherwise
// takes a pass of its own.
template <typename T>
void ConvolveAndRescale(const KernelContext& ctx, Tile tile, FunctionRef<void(const ConvOperandsOf<T>&)> convolve) {
  ConvOperandsOf<T> operands{ctx.Input<T>(kInput), ctx.packed<T>(), ctx.Output<T>(0), ctx.epilogue<T>(),
                             ctx.expanded<T>()};
  T scale = NumberOr<T>(ctx, kFusedOutScale, 1);
  T shift = NumberOr<T>(ctx, kFusedOutShift, 0);
  if (std::is_same_v<T, float> && std::isnormal(scale) && std::isfinite(shift)) {
    operands.epilogue.activation =
        Rescaled(operands.epilogue.activation, std::exchange(scale, 1), std::exchange(shift, 0));
  }
  convolve(operands);
  if (scale == 1 && shift == 0) return;
  for (int64_t i = tile.begin; i < tile.end; ++i) operands.out[i] = operands.out[i] * scale + shift;
}

template <typename T>
void ConvCpu(const KernelContext& ctx) {
  const auto& conv = ctx.plan<ConvGeometry>();
  ShowToWatcher(ctx, conv.in_channels, /*weights_axis=*/1, conv.IsPointwise());
  ConvolveAndRescale<T>(ctx, {0, ctx.OutputShape(0).numel()}, [&](const ConvOperandsOf<T>& operands) {
    ChooseConvKernel<T>(conv).run(ctx.team(), conv, operands);
  });
}

void ConvTileCpu(const KernelContext& ctx, Tile tile) {
  ConvolveAndRescale<float>(
      ctx, tile, [&](const ConvOperands& operands) { ConvolveTile(ctx.plan<ConvGeometry>(), operands, tile); });
}

constexpr TileRule kTiles{.grain = [](const OpContext& ctx) { return ConvGrain(ctx.plan<ConvGeometry>()); },
                          .reads =
                              [](const OpContext& ctx, int slot, int index, Tile tile) {
                                return slot == kInput ? ConvInputOf(ctx.plan<ConvGeometry>(), tile)
                                                      : SameElements(ctx, slot, index, tile);
                              },
                          .run = ConvTileCpu};

// A transposed convolution's engine takes no residual.
template <bool Transposed>
constexpr EpilogueRule kEpilogue{
    .engine = EpilogueRule::kConvolution,
    .bias_length = [](const OpContext& ctx) { return ctx.OutputShape(0).rank() == 4 ? ctx.OutputShape(0)[1] : -1; },
    .weights = kFilter,
    .bias = kFusedBias,
    .batch_norm = kFusedNorm,
    .weight_scale = kFusedScale,
    .weight_shift = kFusedShift,
    .residual = Transposed ? -1 : kFusedResidual,
    .scale = kFusedOutScale,
    .shift = kFusedOutShift};

template <typename T>
void PackGradientCpu(const KernelContext& ctx, Memory& packed) {
  if (ctx.HasOutput(kInputGradient))
    PackFilter(ctx.team(), ctx.plan<ConvGeometry>().Adjoint(), ctx.Input<T>(kFilter), packed);
}

template <typename T>
void ConvGradientCpu(const KernelContext& ctx) {
  const auto& conv = ctx.plan<ConvGeometry>();
  const T* gradient = ctx.Input<T>(kOutputGradient);
  if (ctx.HasOutput(kFilterGradient)) {
    FilterGradient(ctx.team(), conv, ctx.Input<T>(kInput), gradient, ctx.Output<T>(kFilterGradient));
  }
  if (ctx.HasOutput(kInputGradient)) {
    const ConvGeometry adjoint = conv.Adjoint();
    ChooseConvKernel<T>(adjoint).run(ctx.team(), adjoint, {gradient, ctx.packed<T>(), ctx.Output<T>(kInputGradient)});
  }
}

// Those of the direct sum, whichever kernel runs.
int64_t Flops(const OpContext& ctx) {
  const auto& conv = ctx.plan<ConvGeometry>();
  const int64_t pixels = conv.batch * (conv.transposed ? conv.y.in * conv.x.in : conv.y.out * conv.x.out);
  return FlopsOf(2 * static_cast<double>(pixels) * static_cast<double>(ctx.InputShape(kFilter).numel()));
}

int64_t GradientFlops(const OpContext& ctx) {
  return Flops(ctx) * (ctx.OutputCount(kInputGradient) + ctx.OutputCount(kFilterGradient));
}

int64_t Touched(const OpContext& ctx, int slot) {
  const auto& conv = ctx.plan<ConvGeometry>();
  if (slot == kFilter) return WeightsRead(ctx, slot);
  if (slot != kInput || conv.transposed) return kAllElements;
  return conv.batch * conv.in_channels * conv.y.PixelsTaken() * conv.x.PixelsTaken();
}

// The gradient of the input needs only the filter, and that of the filter only the input.
int64_t TouchedByGradient(const OpContext& ctx, int slot) {
  const bool is_unused =
      (slot == kInput && !ctx.HasOutput(kFilterGradient)) || (slot == kFilter && !ctx.HasOutput(kInputGradient));
  return is_unused ? 0 : Touched(ctx, slot);
}

// Winograd's transform makes 6x6 numbers of each 3x3 window.
int64_t PackedBytes(const OpContext& ctx) {
  if (const Precision precision = ctx.constants().precision(); precision != Precision::kFloat32)
    return ctx.InputShape(kFilter).numel() * SizeOf(precision);
  const bool is_transformed = ctx.KernelDtype() == DataType::kFloat32 && ctx.plan<ConvGeometry>().SuitsWinograd();
  return static_cast<int64_t>(ctx.InputType(kFilter).bytes()) * (is_transformed ? 4 : 1);
}

int64_t ExpandedBytes(const OpContext& ctx) {
  return GainsFromExpanding(ctx) ? ctx.plan<ConvGeometry>().ExpandedFloats() * int64_t{sizeof(float)} : 0;
}

const char* Algorithm(const OpContext& ctx) {
  return ctx.KernelDtype() == DataType::kFloat32 ? ChooseConvKernel(ctx.plan<ConvGeometry>()).algorithm : "";
}

constexpr LayerRule kLayer{.weights = kFilter, .speedup = [](const OpContext& ctx, Precision precision) {
                             std::optional<ConvGeometry> conv =
                                 GeometryOfFilter(ctx.params<Params>(), ctx.InputShape(kFilter));
                             if (conv) conv->precision = precision;
                             return conv ? NarrowSpeedup(*conv, /*has_fixed_levels=*/false) : 0;
                           }};

void AddConv(OpRegistry& registry, const std::string& type, bool transposed, const char* doc) {
  OpDef op{.type = type,
           .doc = doc,
           .inputs = {{"Input", kImage},
                      {"Filter", kWeight},
                      {"Bias", kOptional | kWeight},
                      {"FusedBias", kOptional | kWeight},
                      {"FusedNorm", kOptional | kList | kWeight},
                      {"FusedScale", kOptional | kWeight},
                      {"FusedShift", kOptional | kWeight},
                      {"FusedOutScale", kOptional},
                      {"FusedOutShift", kOptional}},
           .outputs = {{"Output", kImage}},
           .resolve = Resolve,
           .parse = Parse,
           .infer_shape = transposed ? InferShape<true> : InferShape<false>,
           .flops = Flops,
           .touched = Touched,
           .packed_bytes = [](const OpContext& ctx) { return PackedBytes(ctx) + ExpandedBytes(ctx); },
           .algorithm = [](const OpContext& ctx) { return GainsFromExpanding(ctx) ? "Winograd" : Algorithm(ctx); },
           .layout = ChannelsLastByDataFormat,
           .gradient = type + "_grad",
           .tiles = &kTiles,
           .epilogue = transposed ? &kEpilogue<true> : &kEpilogue<false>,
           .kernels = SCULL_PACKED_FLOAT_KERNELS(ConvCpu, PackCpu)};
  if (!transposed) {
    op.inputs.emplace_back("FusedResidual", kOptional | kImage);
    op.inputs.emplace_back("FusedBranches", kOptional | kList | kWeight);
    op.inputs.emplace_back("FusedScales", kOptional | kList | kWeight);
    op.layer = &kLayer;
    op.in_place = {{kFusedResidual, 0}};
    op.kernels[0].gains_from_expanding = GainsFromExpanding;
    op.kernels[0].expand = ExpandCpu;
  }
  registry.Add(std::move(op));
  registry.Add(
      {.type = type + "_grad",
       .doc = "The gradients of " + type + ".",
       .inputs = {{"Input", kImage}, {"Filter", kWeight}, {"Output@GRAD", kImage}},
       .outputs = {{"Input@GRAD", kOptional | kImage}, {"Filter@GRAD", kOptional}},
       .resolve = Resolve,
       .parse = Parse,
       .infer_shape = transposed ? InferGradientShape<true> : InferGradientShape<false>,
       .flops = GradientFlops,
       .touched = TouchedByGradient,
       .packed_bytes = [](const OpContext& ctx) { return ctx.HasOutput(kInputGradient) ? PackedBytes(ctx) : 0; },
       .algorithm = Algorithm,
       .layout = ChannelsLastByDataFormat,
       .kernels = SCULL_PACKED_FLOAT_KERNELS(ConvGradientCpu, PackGradientCpu)});
}

}  // namespace

std::optional<ConvGeometry> GeometryOfFilter(const Params& params, const Shape& filter) {
  if (filter.rank() != 4 || filter.numel() == 0 || filter[0] % params.groups != 0) return std::nullopt;
  return ConvGeometry{.in_channels = filter[1] * params.groups,
                      .out_channels = filter[0],
                      .groups = params.groups,
                      .y = params.window.Along(0, 1, filter[2]),
                      .x = params.window.Along(1, 1, filter[3])};
}

}  // namespace convolution

void AddConvOps(OpRegistry& registry) {
  using namespace convolution;
  AddConv(registry, "conv2d", false, "A 2-D convolution, with groups, strides, dilation and any padding.");
  AddConv(registry, "depthwise_conv2d", false, "conv2d, under the name that Paddle uses for one group a channel.");
  AddConv(registry, "conv2d_transpose", true, "A transposed 2-D convolution.");
  AddConv(registry, "depthwise_conv2d_transpose", true,
          "conv2d_transpose, under the name that Paddle uses for one group a channel.");
}

}  // namespace scull::core
