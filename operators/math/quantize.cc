// The ops that PaddleSlim puts in a model. They round to the levels of a narrow integer, and compute in floats.
#include <cmath>

#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"

namespace scull::core {
namespace quantize {
namespace {

enum { kX, kScales };
enum { kOut, kOutScale };

// A scale is the magnitude that the highest level stands for.
struct Params {
  bool rounds;                  // To levels.
  bool restores;                // From levels.
  std::optional<int64_t> axis;  // Along which the scales differ.
  float highest_level;
  float lowest_level;
  bool ties_to_even;
};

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

float LevelOf(float x, float scale, const Params& params) {
  const float per_unit = params.highest_level * (1 / (scale <= 1e-30F ? scale + 1e-6F : scale));
  if (!params.ties_to_even) return std::round(per_unit * std::max(std::min(x, scale), -scale));
  return std::clamp(std::nearbyint(per_unit * x), params.lowest_level, params.highest_level);
}

template <typename T>
void QuantizeCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  const auto& channels = ctx.plan<Channels>();
  const int64_t count = ctx.InputShape(kX).numel();
  const T* x = ctx.Input<T>(kX);
  float* out = ctx.Output(kOut);
  if (!params.rounds && !params.restores) {
    if (out != nullptr) std::copy_n(x, count, out);
    return;
  }
  for (int64_t channel = 0; channel < channels.count; ++channel) {
    const auto for_each = [&](const auto& visit) {
      for (int64_t run = channel * channels.inner; run < count; run += channels.count * channels.inner) {
        for (int64_t i = run; i < run + channels.inner; ++i) visit(i, static_cast<float>(x[i]));
      }
    };
    float scale = ctx.HasInput(kScales) ? ctx.Input(kScales)[channel] : 0;
    for (int i = 1; i < ctx.InputCount(kScales); ++i) scale *= *ctx.Input(kScales, i);
    if (!ctx.HasInput(kScales)) for_each([&](int64_t /*i*/, float value) { scale = std::max(scale, std::abs(value)); });
    if (ctx.HasOutput(kOutScale)) ctx.Output(kOutScale)[channel] = scale;
    if (out == nullptr) continue;
    for_each([&](int64_t i, float value) {
      const float level = params.rounds ? LevelOf(value, scale, params) : value;
      out[i] = params.restores ? level * scale / params.highest_level : level;
    });
  }
}

}  // namespace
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
    registry.Add(
        {.type = type,
         .doc = doc,
         .inputs = {"X",
                    {*scales == '\0' ? "InScale" : scales, presence | kAnyType},
                    {"ZeroPoint", kOptional | kAnyType | kShapeOnly} /* Paddle ignores it too. */},
         .outputs = {{std::string_view(type).ends_with("linear") ? "Y" : "Out", kOptional}, {"OutScale", kOptional}},
         .resolve = Resolve,
         .parse = Parse,
         .infer_shape = InferShape,
         .kernels = {{.run = QuantizeCpu<float>}, {.dtype = DataType::kInt8, .run = QuantizeCpu<int8_t>}}});
  }
}

}  // namespace scull::core
