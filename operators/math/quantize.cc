// The ops that PaddleSlim puts in a model. They round to the levels of a narrow integer, and compute in floats. Those
// around a layer become a part of it, where that is faster: see operators/rewrite/quantized_layers.cc.
#include "operators/math/quantize.h"

#include <cmath>

#include "framework/op/op_registry.h"
#include "framework/op/tile_rule.h"
#include "operators/cpu/elementwise.h"
#include "operators/cpu/parallel.h"

namespace scull::core {
namespace quantize {
namespace {

// X as [outer, scales, inner].
struct Channels {
  int64_t count;
  int64_t inner;
};

float HighestLevel(int64_t bits) {
  Require(bits >= 1 && bits <= 16, "it has {} bits; it must have from 1 to 16", bits);
  return static_cast<float>((1 << (bits - 1)) - 1);
}

void Resolve(OpDesc& op, Release /*release*/) {
  const auto has = [&](std::string_view part) { return op.type.find(part) != std::string::npos; };
  if (has("moving_average") || has("range")) {
    Require(op.attrs.Bool("is_test", false), "it is learning its scale, which is not supported; export for inference");
  }
  if (!has("quantize_abs_max") && !has("quantize_dequantize_abs_max")) op.outputs.erase("OutScale");
  for (const char* slot : {"InAccum", "InState", "Iter"}) op.inputs.erase(slot);  // They serve training alone.

  const bool passes = !has("quantize") || op.attrs.Bool("only_observer", false);
  op.attrs.Set("scull.rounds", int64_t{!passes && (has("_quantize") || op.type == "quantize_linear")});
  op.attrs.Set("scull.restores", int64_t{!passes && has("dequantize")});
  if (!op.attrs.Has("round_type")) op.attrs.Set("round_type", int64_t{has("linear") ? 0 : 1});
  const int64_t axis = op.attrs.Int("quant_axis", 0);
  if (!passes && (has("channel_wise") || (has("linear") && axis >= 0))) op.attrs.Set("scull.axis", axis);

  // With a second scale, X is the product of quantized weights and inputs, and has the weights' channels last.
  const auto scales = op.inputs.find("Scales");
  if (scales != op.inputs.end() && scales->second.size() == 2)
    op.attrs.Set("scull.axis", op.attrs.Int("x_num_col_dims", 1));
}

std::any Parse(const Attributes& attrs) {
  Params params{.rounds = attrs.Bool("scull.rounds", false),
                .restores = attrs.Bool("scull.restores", false),
                .highest_level = 1,
                .ties_to_even = attrs.Int("round_type", 1) == 0};
  if (attrs.Has("scull.axis")) params.axis = attrs.Int("scull.axis", 0);
  for (const int64_t bits : attrs.Ints("quant_bits", {attrs.Int("bit_length", 8)}))
    params.highest_level *= HighestLevel(bits);
  params.highest_level = attrs.Float("max_range", attrs.Float("qmax", params.highest_level));
  params.lowest_level = std::min(attrs.Float("qmin", -params.highest_level - 1), params.highest_level);
  return params;
}

void InferShape(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  const TensorType& x = ctx.InputType(kX);
  Require(x.dtype == DataType::kFloat32 || !params.rounds, "X is {}; it must be float32", NameOf(x.dtype));
  Channels channels{1, x.shape.numel()};
  if (params.axis) {
    const int axis = x.shape.ResolveAxis(*params.axis);
    channels = {x.shape[axis], x.shape.Product(axis + 1, x.shape.rank())};
  }
  for (int i = 0; i < ctx.InputCount(kScales) && (params.rounds || params.restores); ++i) {
    const TensorType& scales = ctx.InputType(kScales, i);
    const int64_t count = i == 0 ? channels.count : 1;
    if (scales.dtype != DataType::kFloat32 || scales.shape.numel() != count) {
      Fail("a scale is {}; it must be {} float32", scales.ToString(), count);
    }
  }
  ctx.SetOutput(kOut, x.shape, DataType::kFloat32);
  ctx.SetOutput(kOutScale, {channels.count}, DataType::kFloat32);
  ctx.SetPlan(channels);
}

float GivenScale(const KernelContext& ctx, int64_t channel) {
  float scale = ctx.Input(kScales)[channel];
  for (int i = 1; i < ctx.InputCount(kScales); ++i) scale *= *ctx.Input(kScales, i);
  return scale;
}

void Map(const Params& params, float scale, int64_t count, const float* x, float* out) {
  const float step = params.restores ? scale / params.highest_level : 1;
  if (params.rounds) return RoundToLevels(params.LevelsFor(scale), params.ties_to_even, step, count, x, out);
  ApplyActivation({.slope = step}, count, x, out);
}

// Whether each element needs only itself.
bool HasOneScale(const OpContext& ctx) {
  const auto& params = ctx.params<Params>();
  return (!params.rounds && !params.restores) || (!params.axis && ctx.HasInput(kScales));
}

void MapTile(const KernelContext& ctx, Tile tile) {
  const auto& params = ctx.params<Params>();
  Map(params, params.rounds || params.restores ? GivenScale(ctx, 0) : 1, tile.size(), ctx.Input(kX) + tile.begin,
      ctx.Output(kOut) + tile.begin);
}

constexpr TileRule kTiles{.grain = [](const OpContext& ctx) { return HasOneScale(ctx) ? CacheLineOfFloats(ctx) : 0; },
                          .reads = SameElements,
                          .run = MapTile,
                          .is_elementwise = true};

void MapChannelByChannel(const KernelContext& ctx, const float* x) {
  const auto& channels = ctx.plan<Channels>();
  const int64_t count = ctx.InputShape(kX).numel();
  const int64_t stride = channels.count * channels.inner;
  for (int64_t channel = 0; channel < channels.count; ++channel) {
    float scale = ctx.HasInput(kScales) ? GivenScale(ctx, channel) : 0;
    for (int64_t run = channel * channels.inner; run < count && !ctx.HasInput(kScales); run += stride) {
      for (int64_t i = run; i < run + channels.inner; ++i) scale = std::max(scale, std::abs(x[i]));
    }
    if (ctx.HasOutput(kOutScale)) ctx.Output(kOutScale)[channel] = scale;
    for (int64_t run = channel * channels.inner; run < count && ctx.HasOutput(kOut); run += stride)
      Map(ctx.params<Params>(), scale, channels.inner, x + run, ctx.Output(kOut) + run);
  }
}

void QuantizeCpu(const KernelContext& ctx) {
  if (!HasOneScale(ctx) || ctx.HasOutput(kOutScale)) return MapChannelByChannel(ctx, ctx.Input(kX));
  if (!ctx.HasOutput(kOut)) return;
  ParallelForElements(ctx.team(), ctx.InputShape(kX).numel(), kStreamedElementNs, [&](int64_t begin, int64_t end) {
    MapTile(ctx, {begin, end});
  });
}

void RestoreBytesCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  if (!ctx.HasOutput(kOut)) return;
  std::copy_n(ctx.Input<int8_t>(kX), ctx.InputShape(kX).numel(), ctx.Output(kOut));
  if (params.restores) MapChannelByChannel(ctx, ctx.Output(kOut));
}

}  // namespace

FixedLevels Params::LevelsFor(float scale) const {
  const float per_unit = highest_level * (1 / (scale <= 1e-30F ? scale + 1e-6F : scale));
  if (ties_to_even) return {per_unit, lowest_level, highest_level};
  // Paddle then clips to the scale before it rounds, which leaves only the level 0 if the scale is 0.
  const float highest = scale <= 1e-30F ? 0 : highest_level;
  return {per_unit, -highest, highest};
}

}  // namespace quantize

void AddQuantizeOps(OpRegistry& registry) {
  using namespace quantize;
  struct Row {
    const char* type;
    const char* scales;  // The slot. Ops whose scale is X's largest magnitude leave it empty.
    const char* doc;
  };
  for (const auto& [type, scales, doc] : {
           Row{"quantize_linear", "Scale", "X as integer levels, held in floats."},
           {"dequantize_linear", "Scale", "The values that integer levels stand for."},
           {"fake_quantize_abs_max", "", "X as levels up to its largest magnitude."},
           {"fake_channel_wise_quantize_abs_max", "", "X as levels up to each channel's largest magnitude."},
           {"fake_quantize_moving_average_abs_max", "InScale", "X as levels up to a learnt scale. Inference only."},
           {"fake_quantize_range_abs_max", "InScale", "X as levels up to a learnt scale. Inference only."},
           {"fake_dequantize_max_abs", "Scale", "The values that levels stand for."},
           {"fake_channel_wise_dequantize_max_abs", "Scales", "The values that levels stand for, by channel."},
           {"fake_quantize_dequantize_abs_max", "", "X rounded to levels up to its largest magnitude."},
           {"fake_channel_wise_quantize_dequantize_abs_max", "", "X rounded to levels, by channel."},
           {"fake_quantize_dequantize_moving_average_abs_max", "InScale",
            "X rounded to levels up to a learnt scale. Inference only."},
           {"moving_average_abs_max_scale", "", "Out = X. Inference only."},
       }) {
    const unsigned presence = *scales == '\0' ? kOptional : kList;
    registry.Add({.type = type,
                  .doc = doc,
                  .inputs = {{"X", kImage},
                             {*scales == '\0' ? "InScale" : scales, presence | kAnyType},
                             {"ZeroPoint", kOptional | kAnyType | kShapeOnly} /* Paddle ignores it too. */},
                  .outputs = {{std::string_view(type).ends_with("linear") ? "Y" : "Out", kOptional | kImage},
                              {"OutScale", kByproduct}},
                  .resolve = Resolve,
                  .parse = Parse,
                  .infer_shape = InferShape,
                  .layout =
                      [](const Attributes& attrs) {
                        return attrs.Has("scull.axis") ? LayoutRule::kPlain : LayoutRule::kFollowInputs;
                      },
                  .tiles = &kTiles,
                  .kernels = {{.run = QuantizeCpu}, {.dtype = DataType::kInt8, .run = RestoreBytesCpu}}});
  }
}

}  // namespace scull::core
