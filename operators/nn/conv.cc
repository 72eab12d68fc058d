#include "framework/op_context.h"
#include "framework/op_registry.h"
#include "operators/cpu/convolution.h"
#include "operators/nn/batch_norm.h"
#include "platform/scratch.h"

namespace scull::core {
namespace {

// The Fused* slots and the scull.* attributes are filled by the fuse_convolution pass.
enum { kInput, kFilter, kFusedBias, kFusedNorm, kFusedResidual };

struct Params {
  WindowParams window;
  int64_t groups;
  std::vector<int64_t> output_size;  // These two are conv2d_transpose's.
  std::vector<int64_t> output_padding;
  float epsilon;
  Ramp ramp;
};

std::any Parse(const Attributes& attrs) {
  for (const char* name : {"fuse_relu", "fuse_residual_connection", "fuse_relu_before_depthwise_conv"}) {
    Require(!attrs.Bool(name, false), "the attribute {} is not supported; export the model without Paddle's fusions",
            name);
  }
  Params params{WindowParams(attrs), attrs.Int("groups", 1), ParsePair(attrs, "output_size", 0, 0),
                ParsePair(attrs, "output_padding", 0, 0), attrs.Float("scull.epsilon", 0)};
  Require(params.groups >= 1, "the attribute groups is {}; it must be positive", params.groups);
  if (const std::vector<double> ramp = attrs.Doubles("scull.ramp"); ramp.size() == 5) {
    params.ramp = {static_cast<float>(ramp[0]), static_cast<float>(ramp[1]), static_cast<float>(ramp[2]),
                   static_cast<float>(ramp[3]), ramp[4] != 0};
  }
  return params;
}

// All but the output's sizes.
ConvGeometry StartGeometry(const ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  const ImageSize in = params.window.format.SizeOf(ctx.InputOfRank(kInput, 4));
  const Shape& filter = ctx.InputOfRank(kFilter, 4);
  Require(filter.numel() > 0, "Filter is empty; it must have weights");
  Require(filter[0] % params.groups == 0, "Filter's first size, {}, must be a multiple of the {} groups", filter[0],
          params.groups);
  return {.batch = in.batch,
          .in_channels = in.channels,
          .groups = params.groups,
          .y = params.window.Along(0, in.height, filter[2]),
          .x = params.window.Along(1, in.width, filter[3])};
}

void FinishGeometry(ShapeContext& ctx, const ConvGeometry& conv, int64_t filter_inputs) {
  Require(conv.in_channels == filter_inputs, "Input has {} channels but Filter is for {}; they must be equal",
          conv.in_channels, filter_inputs);
  ctx.RequireElements(kFusedBias, conv.out_channels);
  Require(ctx.InputCount(kFusedNorm) == 0 || ctx.InputCount(kFusedNorm) == 4, "FusedNorm must have four tensors");
  for (int i = 0; i < ctx.InputCount(kFusedNorm); ++i) {
    Require(ctx.InputShape(kFusedNorm, i).numel() == conv.out_channels, "FusedNorm must have one value a channel");
  }
  ctx.SetOutput(0, ctx.params<Params>().window.format.ShapeOf({conv.batch, conv.out_channels, conv.y.out, conv.x.out}));
  ctx.SetPlan(conv);
}

void InferConvShape(ShapeContext& ctx) {
  ConvGeometry conv = StartGeometry(ctx);
  const Shape& filter = ctx.InputShape(kFilter);
  conv.out_channels = filter[0];
  for (WindowAxis* axis : {&conv.y, &conv.x}) {
    axis->out = (axis->in + axis->pad_before + axis->pad_after - axis->extent()) / axis->stride + 1;
    Require(axis->out > 0 && axis->in > 0,
            "the image is {} by {}, too small for a window of {} by {}; use a larger input", conv.y.in, conv.x.in,
            conv.y.extent(), conv.x.extent());
  }
  FinishGeometry(ctx, conv, filter[1] * conv.groups);
  ctx.RequireShape(kFusedResidual, ctx.OutputShape(0));
}

void InferTransposedShape(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  ConvGeometry conv = StartGeometry(ctx);
  const Shape& filter = ctx.InputShape(kFilter);
  conv.transposed = true;
  conv.out_channels = filter[1] * conv.groups;
  for (const int i : {0, 1}) {
    WindowAxis& axis = i == 0 ? conv.y : conv.x;
    const int64_t least = (axis.in - 1) * axis.stride - axis.pad_before - axis.pad_after + axis.extent();
    axis.out = params.output_size[i] > 0 ? params.output_size[i] : least + params.output_padding[i];
    Require(least > 0 && axis.in > 0, "the image is {} by {}, which leaves no output; use a larger input", conv.y.in,
            conv.x.in);
    Require(axis.out >= least && axis.out < least + std::max(axis.stride, axis.dilation),
            "an output size of {} is asked for; it must be from {} to {}", axis.out, least, least + axis.stride - 1);
  }
  FinishGeometry(ctx, conv, filter[0]);
}

void PackCpu(const KernelContext& ctx, Memory& packed) {
  const auto& conv = ctx.plan<ConvGeometry>();
  const Scratch<float> scale(conv.out_channels);
  const Scratch<float> bias(conv.out_channels);
  const bool has_norm = ctx.HasInput(kFusedNorm);
  const NormStatistics norm{ctx.Input(kFusedNorm, 0), ctx.Input(kFusedNorm, 1), ctx.Input(kFusedNorm, 2),
                            ctx.Input(kFusedNorm, 3), ctx.params<Params>().epsilon};
  for (int64_t c = 0; c < conv.out_channels; ++c) {
    const float own_bias = ctx.HasInput(kFusedBias) ? ctx.Input(kFusedBias)[c] : 0;
    scale.data()[c] = has_norm ? norm.Scale(c) : 1;
    bias.data()[c] = has_norm ? norm.Shift(c, own_bias) : own_bias;
  }
  ChooseConvKernel(conv).pack(conv, {ctx.Input(kFilter), scale.data(), bias.data()}, packed);
}

void ConvCpu(const KernelContext& ctx) {
  const auto& conv = ctx.plan<ConvGeometry>();
  const Ramp& ramp = ctx.params<Params>().ramp;
  const float* residual = conv.transposed ? nullptr : ctx.Input(kFusedResidual);
  ChooseConvKernel(conv).run(
      ctx.team(), conv,
      {ctx.Input(kInput), ctx.packed(), ctx.Output(0), residual, ramp.IsIdentity() ? nullptr : &ramp});
}

// Those of the direct sum, whichever kernel runs.
int64_t Flops(const OpContext& ctx) {
  const auto& conv = ctx.plan<ConvGeometry>();
  const int64_t pixels = conv.batch * (conv.transposed ? conv.y.in * conv.x.in : conv.y.out * conv.x.out);
  return FlopsOf(2 * static_cast<double>(pixels) * static_cast<double>(ctx.InputShape(kFilter).numel()));
}

OpDef ConvOp(const char* type, const char* doc) {
  return {.type = type,
          .doc = doc,
          .inputs = {{"Input", kImage},
                     {"Filter", kWeight},
                     {"FusedBias", kOptional | kWeight},
                     {"FusedNorm", kOptional | kList | kWeight},
                     {"FusedResidual", kOptional | kImage}},
          .outputs = {{"Output", kImage}},
          .parse = Parse,
          .infer_shape = InferConvShape,
          .flops = Flops,
          .layout = [](const Attributes& attrs) { return ImageFormat(attrs, "data_format").layout(); },
          .kernels = {{.run = ConvCpu, .pack = PackCpu}}};
}

}  // namespace

void AddConvOps(OpRegistry& registry) {
  registry.Add(ConvOp("conv2d", "A 2-D convolution, with groups, strides, dilation and any padding."));
  registry.Add(ConvOp("depthwise_conv2d", "conv2d, under the name that Paddle uses for one group a channel."));

  OpDef transposed = ConvOp("conv2d_transpose", "A transposed 2-D convolution.");
  transposed.inputs.pop_back();
  transposed.infer_shape = InferTransposedShape;
  registry.Add(std::move(transposed));
}

}  // namespace scull::core
